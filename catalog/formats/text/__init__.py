"""What all text formats share: decoding, strict JSON, and reading one row a line."""
