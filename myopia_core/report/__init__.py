"""Results laid out for a person: the verdict, its page and its pictures."""
