"""DNS TXT lookups, for DKIM keys and DMARC policies."""

from typing import Protocol

lazy import dns.exception
lazy import dns.name
lazy import dns.resolver

from zagent.domain.core.errors import TransientError


class TxtResolver(Protocol):
    def resolve_txt(self, name: str, timeout: float) -> list[bytes]:
        """Return the TXT records of `name`, blocking for at most `timeout` seconds.

        A name that does not or cannot exist has no records. Raises `TransientError` if no server
        says whether the records exist.
        """


class SystemResolver:
    """Queries the name servers that the operating system is configured with."""

    def resolve_txt(self, name: str, timeout: float) -> list[bytes]:
        try:
            answer = dns.resolver.resolve(name, "TXT", lifetime=timeout, search=False)
        except (
            dns.resolver.NXDOMAIN,
            dns.resolver.NoAnswer,
            dns.exception.SyntaxError,
            dns.name.NameTooLong,
            dns.name.IDNAException,
            dns.resolver.YXDOMAIN,
        ):
            return []
        except (dns.exception.DNSException, OSError) as error:
            raise TransientError(f"The TXT lookup of {name} failed: {error}") from error
        return [b"".join(record.strings) for record in answer]
