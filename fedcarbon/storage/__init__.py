"""Output folders: building them safely, closing them with their records, and reading them back."""
