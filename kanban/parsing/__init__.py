"""What plans, organizations and packs share in reading the files that people write."""
