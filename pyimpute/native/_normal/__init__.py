"""What the native norm and emb engines share."""
