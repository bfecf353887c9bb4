"""What users give to a question: texts, conversations, and ids as logs hold them."""
