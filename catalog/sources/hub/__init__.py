"""The Hugging Face Hub: addresses, repositories over the network, and the cache on this machine."""
