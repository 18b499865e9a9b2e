"""What "norm" and "emb" share: a typed table as a standardised normal matrix, and the way back."""
