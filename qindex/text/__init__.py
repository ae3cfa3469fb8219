"""Text analysis: masking, tokenizing, folding, and the weights of terms."""
