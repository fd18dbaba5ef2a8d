"""Room memory, account memory, and the background jobs that extract, audit and archive them."""
