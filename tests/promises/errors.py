"""The error that every oracle raises."""


class BrokenPromiseError(AssertionError):
    def __init__(self, promise, detail):
        super().__init__(f"Promise {promise} is broken. {detail}")
        self.promise = promise


def assert_promise(promise, condition, detail):
    if not condition:
        raise BrokenPromiseError(promise, detail)
