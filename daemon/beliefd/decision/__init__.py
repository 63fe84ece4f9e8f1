"""From a belief to what each option is worth."""
