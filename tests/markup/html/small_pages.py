"""Small pages in four languages, for the tests of the HTML engines."""

from corpus_assets.markup.html.page import PageSettings, read_page

PROSE = {
    "en": [
        "The keeper opens the lower gates at dawn, and the barges wait in a line until the water has settled.",
        "Each filling of the chamber draws on a reservoir in the hills, which runs low by the end of a dry summer.",
        "In winter the gates are lifted out, and a carpenter replaces whatever planks the frost has split.",
    ],
    "de": [
        "Der Wärter öffnet im Morgengrauen das untere Tor, und die Kähne warten, bis sich das Wasser beruhigt hat.",
        "Jede Füllung der Kammer zehrt von einem Stausee in den Hügeln, der am Ende des Sommers fast leer ist.",
        "Im Winter werden die Tore ausgehoben, und ein Zimmermann ersetzt die Bohlen, die der Frost gespalten hat.",
    ],
    "zh": [
        "守闸的人每天清晨打开下游的闸门，运货的船排成一行，等到水面平静以后才依次通过这座古老的船闸。",
        "闸室每注满一次，都要从山里的水库引水，到了干旱的夏末，水库的水位就会降得很低。",
        "冬天闸门被吊出水面，木匠把冻裂的木板一块一块换掉，再刷上两遍桐油。",
    ],
    "th": [
        "ผู้ดูแลเปิดประตูน้ำในตอนเช้าและเรือบรรทุกสินค้าจอดรอเป็นแถวจนกว่าน้ำจะนิ่ง",
        "การเติมน้ำแต่ละครั้งต้องใช้น้ำจากอ่างเก็บน้ำบนภูเขา ซึ่งจะลดลงมากในปลายฤดูแล้ง",
        "ในฤดูหนาวประตูจะถูกยกขึ้น และช่างไม้จะเปลี่ยนแผ่นไม้ที่แตกออกทีละแผ่น",
    ],
}
WORDS = {
    "en": ["How a lock works", "The parts", "Upper gate", "Lower gate", "Sluice", "Length", "Width"],
    "de": ["Wie eine Schleuse arbeitet", "Die Teile", "Obertor", "Untertor", "Schütz", "Länge", "Breite"],
    "zh": ["船闸怎样工作", "组成部分", "上游闸门", "下游闸门", "输水阀", "长度", "宽度"],
    "th": ["ประตูน้ำทำงานอย่างไร", "ส่วนประกอบ", "ประตูบน", "ประตูล่าง", "ช่องระบาย", "ความยาว", "ความกว้าง"],
}
CODE = "for boat in line:\n    if ready:\n        lift(boat)"
NAV = '<nav><ul><li><a href="/">Home</a></li><li><a href="/n">News</a></li><li><a href="/a">About</a></li></ul></nav>'
FOOTER = '<footer><p>© 2024 Canal Post. All rights reserved.</p><a href="/p">Privacy</a></footer>'
ARTICLE = '<meta property="og:type" content="article">'


def make_paragraphs(texts):
    return "".join(f"<p>{text}</p>" for text in texts)


def make_page(body, head=""):
    return f"<!doctype html><html><head>{head}</head><body>{NAV}{body}{FOOTER}</body></html>"


def extract_page(html, **settings):
    return read_page(html.encode(), "text/html; charset=utf-8", None, PageSettings(**settings))


def make_structures(language):
    """Return each type of structure as a pair of markup and expected text."""
    _, heading, upper, lower, sluice, length, width = WORDS[language]
    items = f"<li>{upper}</li><li>{lower}</li><li>{sluice}</li>"
    rows = f"<tr><th>{length}</th><th>{width}</th></tr><tr><td>40</td><td>5</td></tr><tr><td>62</td><td>7</td></tr>"
    parts = {
        "list": (f"<h2>{heading}</h2><ul>{items}</ul>", f"## {heading}\n\n- {upper}\n- {lower}\n- {sluice}"),
        "steps": (f"<ol>{items}</ol>", f"1. {upper}\n2. {lower}\n3. {sluice}"),
        "table": (f"<table>{rows}</table>", f"| {length} | {width} |\n| 40 | 5 |\n| 62 | 7 |"),
        "code": (f"<pre><code>{CODE}</code></pre>", f"```\n{CODE}\n```"),
        "formula": (r'<p><script type="math/tex; mode=display">V = l w h</script></p>', "$$V = l w h$$"),
    }
    return parts | {"all": ("".join(html for html, _ in parts.values()), "\n\n".join(t for _, t in parts.values()))}
