"""Separates the new text of an email from quoted and forwarded text."""

import re
from dataclasses import dataclass

from zagent.domain.core.email_addresses import normalize_address


@dataclass(frozen=True)
class ForwardedEmail:
    """A forwarded email, as the forwarder presents it. Missing parts are empty strings."""

    name: str
    address: str
    subject: str
    text: str


@dataclass(frozen=True)
class ParsedReply:
    new_text: str
    """The sender's own text, including inline answers and signature.

    Only this is attributed to them.
    """
    quoted_text: str = ""
    """All quoted and forwarded text."""
    forwarded: ForwardedEmail | None = None
    ambiguous_text: str = ""
    """Unmarked text under "X wrote:" in an email with no other text.

    It may be the answer or a quote, and is included in `quoted_text`. Display it, but never treat
    it as authorization.
    """


# No email client writes a longer attribution or header label. The limit also bounds regex input.
_MAX_LINE_CHARS = 400
_MAX_HEADER_LINES = 40

_ADDRESS = re.compile(r"(?<![\w.+'=%-])[\w.+'=%-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+")
_YEAR = re.compile(r"(?<![\d$€£])(?:19|20)\d\d(?!\d)|\b\d\d?[/.]\d\d?[/.]\d\d\b")
_TIME = re.compile(r"(?<!\d)\d\d?:\d\d(?!\d)")
_ATTRIBUTION_START = re.compile(
    r"(?:On|At|Le|Am|Op|El|Il|Em|Den|Dne|Dnia|W dniu|På|Pada|Vào)\s|在|\d"
)
_ATTRIBUTION_VERB = re.compile(
    r"\b(?:wrote|writes|a écrit|schrieb|schreef|geschreven|escribió|escreveu|ha scritto|skrev"
    r"|kirjoitti|napisał|pisze|napsal|a scris|írta|yazdı|menulis|đã viết|έγραψε|написала?"
    r"|пишет|пише|написав|написа|napísal|napisa[ol]|zapisal|rašė|rakstīja|kirjutas|skrifaði"
    r"|schreibt|skriver|scrisse|escribiu|va escriure|idatzi du|isinulat|aliandika|كتبت?|نوشت"
    r"|כתבה?)\b|^(?:Quoting|Zitat von|Citando|Citeren) |ने लिखा|লিখেছেন|เขียนว่า"
    r"|写道|寫道|작성|書きました|のメール",
    re.I,
)
_DATE_AND_NAME = re.compile(
    r"\d{4}[-/年] ?\d\d?[-/月] ?\d\d?(?:.*GMT[+-]\d\d:\d\d(?: [A-Z]\w+)+|.*@\S+>:?)$"
)
# A timestamp and a sender with no verb, as Mail.ru, Yandex and Gmail in some languages write.
_TIMESTAMP_AND_SENDER = re.compile(
    r"(?:[^\W\d]{1,12}\.?,? ){0,3}\d.{4,40}?\d:\d\d(?::\d\d)?(?: ?[AaPp]\.?[Mm]\.?)?"
    r"(?: [A-Z]{3,4}| (?:GMT|UTC)?[+-][\d:]{1,5})?,? "
    r"(?P<preposition>(?:from|von|de|da|van|od|от|від|[-–—]) )?"
    r"(?P<name>[^<>]{0,80})<[^<>@]+@[^<>]+> ?[:：]"
)
# ">50k views", ">= $500", and the ">From " that mbox software writes for "From ".
_LITERAL_GREATER_THAN = re.compile(r"\s*>(?:(?:= ?|(?P<space> ))?[$€£¥₹]?\d|From )")
_UNSPACED_QUOTE_PREFIX = re.compile(r"\s*>+[^\s>]")
_SUBJECT_PREFIX = re.compile(r"(?:\[[^\]]*\]\s*)*\w{1,6}(?:\[\d+\])? ?[:：]")
_ANY_LABEL = re.compile(r"[^:：]{1,20}[:：]")
_ALTERNATIVE_QUOTE_PREFIX = re.compile(r"\||[A-Za-z]{1,12}>(?: |$)")
_HORIZONTAL_RULE = re.compile(r"[-_=—]{5,}")
_ORIGINAL_MESSAGE_MARKER = re.compile(
    r"(?<![-_])[-_]{2,} ?(?:original (?:message|e?mail)|reply message|ursprüngliche nachricht"
    r"|original-nachricht|mensaje original|message d['’]origine|message original"
    r"|messaggio originale|mensagem original|oorspronkelijk bericht|origineel bericht"
    r"|ursprungligt meddelande|oprindelig meddelelse|opprinnelig melding|alkuperäinen viesti"
    r"|oryginalna wiadomość|wiadomość oryginalna|původní (?:zpráva|e-mail)|eredeti üzenet"
    r"|исходное сообщение|원본 (?:메시지|메일)|原始郵件|原始邮件|元のメッセージ) ?[-_]{2,}",
    re.I,
)
_FORWARD_MARKER = re.compile(
    r"[-_ ]*(?:(?:begin )?forwarded (?:message|e?mail)(?: from [^@]+@.+)?"
    r"|(?:anfang der )?weitergeleiteten? nachricht|message transféré"
    r"|début du message (?:transféré|réexpédié)|(?:inicio del )?mensaje reenviado"
    r"|(?:inizio )?messaggio inoltrato|(?:início da )?mensagem (?:re)?encaminhada"
    r"|(?:begin )?doorgestuurd bericht|vidarebefordrat (?:meddelande|mejl)"
    r"|пересылаемое сообщение|начало переадресованного сообщения|转发的?邮件"
    r"|転送されたメッセージ)[-_ :：]*",
    re.I,
)
_FORWARD_SUBJECT = re.compile(
    r"\s*(?:\[[^\]]*\]\s*)*(?:fwd?|wg|tr|rv|enc|i|vb|doorst|pd|转发|転送)\s?[:：]", re.I
)
_LABEL = re.compile(r"\**([^\W\d][\w -]{0,18}?)\**\s?[:：]\**")
_HEADER_BY_LABEL = {
    label: field
    for field, labels in {
        "from": "from,von,de,da,van,från,fra,od,lähettäjä,kimden,от,від,"
        "发件人,寄件者,差出人,보낸 사람",
        "subject": "subject,betreff,objet,asunto,assunto,oggetto,onderwerp,ämne,emne,temat,aihe,"
        "předmět,konu,тема,主题,主旨,件名,제목",
        "sent": "sent,gesendet,envoyé,enviado,enviado el,enviada em,inviato,verzonden,skickat,"
        "sendt,wysłano,lähetetty,odesláno,отправлено,发送时间,送信日時,보낸 날짜",
        "date": "date,datum,fecha,data,dato,tarih,дата,日期,日付",
        "to": "to,an,à,pour,para,a,aan,till,til,do,komu,kime,кому,收件人,收件者,宛先,받는 사람",
        "cc": "cc,bcc,kopie,kopia,копия,抄送",
        "other": "reply-to,antwort an,répondre à,responder a,risposta,importance,attachments",
    }.items()
    for label in labels.split(",")
}


def split_reply(body: str, subject: str = "") -> ParsedReply:
    """Split `body` into new, quoted and forwarded text.

    Outlook formats forwards like replies, so only `subject` distinguishes them.
    """
    lines = [
        segment
        for line in re.split(r"\r\n|[\r\n]", body)
        for segment in _split_inline_quote_header(line)
    ]
    new_lines: list[str] = []
    quoted_lines: list[str] = []
    is_forward = bool(_FORWARD_SUBJECT.match(subject[:_MAX_LINE_CHARS]))
    forwarded_email = None
    ambiguous_text = ""
    has_attribution = False
    has_unspaced_quotes = False
    is_first_email = bool(subject) and not _SUBJECT_PREFIX.match(subject[:_MAX_LINE_CHARS])
    attributed_index = -1
    index = 0
    while index < len(lines):
        line = lines[index]
        if _has_quote_prefix(line, has_attribution):
            if not (has_unspaced_quotes or index == attributed_index) and (
                line_count := _count_literal_lines(
                    lines, index, allow_space=is_first_email and not quoted_lines
                )
            ):
                new_lines += map(str.rstrip, lines[index : index + line_count])
                index += line_count
                continue
            has_unspaced_quotes |= bool(_UNSPACED_QUOTE_PREFIX.match(line))
            if not quoted_lines:
                forwarded_email = _parse_forwarded_email(lines, index, is_forward)
            quoted_lines.append(line)
            index += 1
            continue
        if not line.strip():
            new_lines += [""] if new_lines and new_lines[-1] else []
            quoted_lines += [""] if quoted_lines and quoted_lines[-1] else []
            index += 1
            continue
        text = _normalize_line(line)
        attribution_length = _count_attribution_lines(lines, index)
        marker = _FORWARD_MARKER.fullmatch(text) or _ORIGINAL_MESSAGE_MARKER.fullmatch(text)
        if not (attribution_length or marker or _is_header_block_start(lines, index)):
            new_lines.append(line.rstrip())
            index += 1
            continue
        if not quoted_lines or _FORWARD_MARKER.fullmatch(text):
            forwarded_email = forwarded_email or _parse_forwarded_email(lines, index, is_forward)
        while new_lines and (
            not new_lines[-1] or _HORIZONTAL_RULE.fullmatch(_normalize_line(new_lines[-1]))
        ):
            new_lines.pop()
        next_index = index + (attribution_length or 1)
        if (attribution_length or marker) and _is_next_line_quoted(lines, next_index):
            quoted_lines += lines[index:next_index]
            new_lines.append("")
            has_attribution, index = True, next_index
            attributed_index = _skip_blank_lines(lines, next_index)
            continue
        # Without quote prefixes, the end of the quoted text cannot be detected.
        if attribution_length and not any(new_lines) and not forwarded_email:
            ambiguous_text = "\n".join(
                lines[line_index]
                for line_index in range(next_index, len(lines))
                if not (
                    _has_quote_prefix(lines[line_index])
                    or _count_attribution_lines(lines, line_index)
                )
            ).strip()
        quoted_lines += lines[index:]
        break
    return ParsedReply(
        "\n".join(new_lines).strip(),
        "\n".join(quoted_lines).strip(),
        forwarded_email,
        ambiguous_text,
    )


def _split_inline_quote_header(line: str) -> list[str]:
    """Split a line on which a mobile client has joined the answer and the quote header."""
    if _has_quote_prefix(line):
        return [line]
    if (marker := _ORIGINAL_MESSAGE_MARKER.search(line)) and _normalize_line(line) != marker[0]:
        return [line[: marker.start()], marker[0], line[marker.end() :]]
    start = line.rfind("On ")
    if start > 0 and line.rstrip().endswith("wrote:") and _has_year_or_time(line[start:]):
        new_text = line[:start]
        return [new_text, line[start:]] if any(map(str.isalnum, new_text)) else [line]
    return [line]


def _normalize_line(line: str) -> str:
    return " ".join(line[: _MAX_LINE_CHARS + 1].split()).strip(
        "*\ufeff\u200e\u200f\u202a\u202b\u202c"
    )


def _has_quote_prefix(line: str, has_attribution: bool = False) -> bool:
    """Return whether `line` starts with a quote prefix.

    A bar or initials also occur in tables and comparisons, so they count only after an attribution.
    """
    start = line.lstrip().lstrip("\ufeff")
    return start.startswith((">", "＞")) or (
        has_attribution and bool(_ALTERNATIVE_QUOTE_PREFIX.match(start))
    )


def _count_literal_lines(lines: list[str], index: int, allow_space: bool) -> int:
    """Return the length of the block of ">" lines at `index` if none is a quote, or else 0."""
    if index and _has_quote_prefix(lines[index - 1]):
        return 0
    end = index
    while end < len(lines) and _has_quote_prefix(lines[end]):
        match = _LITERAL_GREATER_THAN.match(lines[end])
        if not match or (match["space"] and not allow_space):
            return 0
        end += 1
    return end - index


def _skip_blank_lines(lines: list[str], index: int) -> int:
    while index < len(lines) and not lines[index].strip():
        index += 1
    return index


def _is_next_line_quoted(lines: list[str], index: int) -> bool:
    index = _skip_blank_lines(lines, index)
    return index < len(lines) and _has_quote_prefix(lines[index], has_attribution=True)


def _has_year_or_time(text: str) -> bool:
    return bool(_YEAR.search(text) or _TIME.search(text))


def _count_attribution_lines(lines: list[str], index: int) -> int:
    """Return how many lines a wrapped "On Monday, X wrote:" spans at `index`, or 0."""
    text = _normalize_line(lines[index])
    if not (_has_year_or_time(text) or "@" in text):
        return 0
    can_wrap = bool(_ATTRIBUTION_VERB.search(text)) or (
        not text.endswith((".", "!", "?"))
        and bool(
            (_ATTRIBUTION_START.match(text) and _TIME.search(text)) or text.endswith(("<", ">"))
        )
    )
    for end in range(index + 1, min(index + 8, len(lines)) + 1):
        if len(text) > _MAX_LINE_CHARS:
            break
        if _is_attribution(text, _is_next_line_quoted(lines, end)):
            return end - index
        next_line = _normalize_line(lines[end]) if end < len(lines) else ""
        # A blank line ends it, unless the address comes next.
        if not next_line and [line.strip() for line in lines[end + 1 : end + 2]] != ["<"]:
            break
        is_in_address = text.count("<") > text.count(">")
        is_new_attribution = any(
            pattern.search(text) and pattern.search(next_line) for pattern in (_YEAR, _TIME)
        )
        if not can_wrap or is_new_attribution or (next_line.startswith(">") and not is_in_address):
            break
        text = f"{text} {next_line}".strip()
    return 0


def _is_timestamp_and_sender(text: str) -> bool:
    match = _TIMESTAMP_AND_SENDER.fullmatch(text)
    if not (match and _YEAR.search(text)):
        return False
    # In "5 May 2027 17:00 send it to <legal@brand.example>:", the words are not a name.
    return bool(match["preposition"]) or not any(map(str.islower, match["name"].split()))


def _is_attribution(text: str, is_next_line_quoted: bool) -> bool:
    if _DATE_AND_NAME.match(text) or _is_timestamp_and_sender(text):
        return True
    has_address = "@" in text and ">" in text
    if not text.endswith((":", "：", "--")):
        ends_with_verb = _ATTRIBUTION_VERB.fullmatch(text.rpartition(">")[2].strip(" ,."))
        return bool(has_address and ends_with_verb and _YEAR.search(text) and _TIME.search(text))
    if not _ATTRIBUTION_VERB.search(text):
        return (
            is_next_line_quoted and has_address and bool(_YEAR.search(text) and _TIME.search(text))
        )
    # "On 3 May 2027 my manager wrote:" may be the sender's own text.
    starts_with_date = _ATTRIBUTION_START.match(text) and (
        _TIME.search(text) or (_YEAR.search(text) and ", " in text)
    )
    return is_next_line_quoted or has_address or bool(starts_with_date) or text.startswith("--")


def _parse_header_line(line: str) -> tuple[str, str] | None:
    text = " ".join(line[:_MAX_LINE_CHARS].split())
    if (label := _LABEL.match(text)) and (field := _HEADER_BY_LABEL.get(label[1].lower())):
        return field, text[label.end() :].strip()
    return None


def _parse_header_block(lines: list[str], index: int) -> tuple[dict[str, str], int]:
    """Return the headers that start at `index`, and the index of the line after them."""
    fields: dict[str, str] = {}
    last_field = ""
    end = index
    is_after_blank_line = False
    window = lines[index : index + _MAX_HEADER_LINES]
    for offset, line in enumerate(window):
        if not line.strip():
            is_after_blank_line = True
            continue
        header = _parse_header_line(line)
        if header and (header[0] not in fields or header[0] in ("cc", "other")):
            last_field, fields[header[0]] = header
        elif (
            last_field
            and not is_after_blank_line
            and not header
            and any(map(_parse_header_line, window[offset + 1 :][:2]))
        ):
            fields[last_field] += " " + _normalize_line(line)
        else:
            break
        end, is_after_blank_line = index + offset + 1, False
    return fields, end


def _is_header_block_start(lines: list[str], index: int) -> bool:
    if not _parse_header_line(lines[index]):
        return _is_unknown_language_header_block(
            [_normalize_line(line) for line in lines[index : index + 4]]
        )
    fields, end = _parse_header_block(lines, index)
    # "From: 1 May" followed by "To: 9 May" is a date range, not a header block.
    if "from" not in fields or len(fields) < 2 or _has_later_header_block(lines[index:end]):
        return False
    # An address in a sentence below "From: 1 May" is not a wrapped sender, which has brackets.
    headers = filter(None, map(_parse_header_line, lines[index:end]))
    has_sender = "@" in fields["from"] and (
        any(bracket in fields["from"] for bracket in "<[")
        or any(field == "from" and "@" in value for field, value in headers)
    )
    return has_sender or "sent" in fields or ("subject" in fields and len(fields) > 2)


def _has_later_header_block(block: list[str]) -> bool:
    """Return whether a blank line in `block` is followed by single-spaced headers from a sender.

    The lines before it, such as "Date: 5 May", are then the end of the new text.
    """
    for previous_line, line, next_line in zip(block, block[1:], block[2:], strict=False):
        header = None if previous_line.strip() else _parse_header_line(line)
        if header and header[0] == "from" and _parse_header_line(next_line):
            return True
    return False


def _is_unknown_language_header_block(block: list[str]) -> bool:
    """Detect four labelled lines, in any language, that start with a sender and a timestamp."""
    has_labels = len(block) == 4 and all(map(_ANY_LABEL.match, block))
    has_sender = has_labels and "@" in block[0] and block[0].endswith((">", "]"))
    return has_sender and bool(_YEAR.search(block[1]) and _TIME.search(block[1]))


def _parse_forwarded_email(lines: list[str], index: int, is_forward: bool) -> ForwardedEmail | None:
    first_line = _normalize_line(lines[index].lstrip().removeprefix(">"))
    if not (is_forward or _FORWARD_MARKER.fullmatch(first_line)):
        return None
    remaining_lines = _strip_quote_level(lines[index:])
    attribution = ""
    if length := _count_attribution_lines(remaining_lines, 0):
        attribution = " ".join(remaining_lines[:length])
        remaining_lines = _strip_quote_level(remaining_lines[length:])
    elif _FORWARD_MARKER.fullmatch(first_line) or _ORIGINAL_MESSAGE_MARKER.fullmatch(first_line):
        attribution = first_line
        remaining_lines = _strip_quote_level(remaining_lines[1:])
    fields, end = _parse_header_block(remaining_lines, 0)
    sender = fields.get("from", "")
    if not fields and _is_unknown_language_header_block(
        [_normalize_line(line) for line in remaining_lines[:4]]
    ):
        sender = _ANY_LABEL.sub("", _normalize_line(remaining_lines[0]), count=1)
    address = _ADDRESS.search(sender or attribution)
    name = re.split(r"[<\[]", sender)[0].strip(" \"'*")
    return ForwardedEmail(
        name="" if "@" in name else name,
        address=normalize_address(address[0].strip("'")) if address else "",
        subject=fields.get("subject", ""),
        text="\n".join(remaining_lines[end:]).strip(),
    )


def _strip_quote_level(lines: list[str]) -> list[str]:
    """If `lines` start with a quote, return only that quote, with one prefix removed."""
    lines = lines[_skip_blank_lines(lines, 0) :]
    if not lines or not _has_quote_prefix(lines[0]):
        return lines
    unquoted_lines = []
    for line in lines:
        if line.strip() and not _has_quote_prefix(line):
            break
        unquoted_lines.append(line.lstrip()[1:].removeprefix(" "))
    return unquoted_lines
