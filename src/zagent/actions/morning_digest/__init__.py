"""The morning digest: what waits for a manager or a talent, what is due and what is late."""
