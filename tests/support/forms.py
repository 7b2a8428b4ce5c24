"""The ways in which editors save the same YAML."""

YAML_FORMS = {
    "mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16le": lambda text: text.encode("utf-16-le"),
    "utf-16be": lambda text: text.encode("utf-16-be"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "unended": lambda text: text.rstrip(),
    "markers": lambda text: f"%YAML 1.2\n---\n{text}...\n",
    "blank lines": lambda text: "\n# A comment.\n" + text.replace("\n", "  \n\n"),
}
