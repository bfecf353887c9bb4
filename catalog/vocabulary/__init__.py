"""What a vocabulary is: tokens, spellings, kinds, ranges and blocks. No I/O."""
