"""The plot of right answers against tokens, as an SVG."""

STYLES = {
    "lats": ("#0969da", ""),
    "sample+edits": ("#8250df", "6 3"),
    "lats-edits": ("#1a7f37", "6 3"),
    "sample": ("#bc4c00", ""),
    "reflexion": ("#cf222e", "2 3"),
    "greedy": ("#57606a", "2 3"),
}
LEFT, TOP, WIDTH, HEIGHT = 56, 20, 460, 260


def right_against_tokens(rows, cap):
    """For each arm, how many tasks had ended with a right answer by each count of tokens."""
    spent = {
        arm: sorted(row["tokens"] for row in rows if row["arm"] == arm and row["right"])
        for arm in STYLES
    }
    most = 5 * (max(map(len, spent.values())) // 5 + 1)

    def x(tokens):
        return round(LEFT + WIDTH * tokens / cap, 1)

    def y(count):
        return round(TOP + HEIGHT * (1 - count / most), 1)

    def label(across, down, text, more=""):
        return f'<text x="{across}" y="{down}" {more}>{text}</text>'

    parts = ['<rect width="660" height="330" fill="white"/>']
    for count in range(0, most + 1, 5):
        parts.append(f'<path d="M{x(0)} {y(count)}H{x(cap)}" stroke="#d8dee4"/>')
        parts.append(label(LEFT - 8, y(count) + 4, count, 'text-anchor="end"'))
    middle = 'text-anchor="middle"'
    parts += [label(x(n), y(0) + 18, f"{n:,}", middle) for n in range(0, cap + 1, cap // 4)]
    parts.append(label(x(cap / 2), y(0) + 40, "tokens spent on the task", middle))
    parts.append(label(-y(most / 2), 18, "right answers", f'{middle} transform="rotate(-90)"'))
    for place, (arm, tokens) in enumerate(item for item in spent.items() if item[1]):
        colour, dashes = STYLES[arm]
        pen = f'fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}"'
        steps = "".join(f"H{x(n)}V{y(count)}" for count, n in enumerate(tokens, 1))
        parts.append(f'<path d="M{x(0)} {y(0)}{steps}H{x(cap)}" {pen}/>')
        parts.append(f'<path d="M{x(cap) + 14} {TOP + 20 * place}h24" {pen}/>')
        parts.append(label(x(cap) + 44, TOP + 20 * place + 4, arm))
    head = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 660 330" width="660"'
    return "\n".join([f'{head} font-family="sans-serif" font-size="13">', *parts, "</svg>\n"])
