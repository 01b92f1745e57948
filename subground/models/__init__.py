"""Chat models, embeddings, spending and the keyless stand-ins."""
