"""Email: `inbound` parses, `outbound` composes, `smtp` sends and `imap` fetches.

A `TransientError` should be retried, and a `PermanentError` reported to a person.
"""
