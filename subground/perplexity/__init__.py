"""The perplexity study: does a language model find well-rated answers less surprising?"""
