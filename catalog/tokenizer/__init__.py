"""The whole tokenizer: all that turns text into ids, beside the tokens themselves."""
