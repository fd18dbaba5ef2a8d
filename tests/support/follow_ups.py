"""Reading the follow-ups that a pane receives as time passes."""


def collect_new_texts(pane, harness, **duration):
    """Advance the clock by `duration` and return the texts added to `pane` meanwhile."""
    message_count = len(pane.list_message_texts())
    harness.advance_time(**duration)
    return pane.list_message_texts()[message_count:]
