"""The pages of reports and of the doctor, and the download of a card's files."""
