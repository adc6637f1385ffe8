"""The pages that founders operate."""
