"""Every theme of a call and where it is discussed, and answers for calls in progress."""
