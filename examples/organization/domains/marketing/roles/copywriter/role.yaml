# Every run is given the skills in the folder beside this file.
title: Copywriter
description: Writes one page or announcement.
cardinality: plural
outputs: [changed_files]
