title: Marketing
description: Tells customers what the product does for them.
lead: lead
responsible: [copy, announcements]
not_responsible: [code, releases]
