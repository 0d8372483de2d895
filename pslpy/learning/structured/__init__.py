"""The structured SVM, and what it trains beside the weights for search to start from."""
