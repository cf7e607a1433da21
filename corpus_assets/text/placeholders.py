"""The placeholders that redaction writes, such as `[EMAIL]`."""

import re

PLACEHOLDER = re.compile(r"\[(?:EMAIL|PHONE|ID_NUMBER|CARD|IBAN|SSN|IP_ADDRESS|PRIVATE_KEY|TOKEN|NAME)\]")
