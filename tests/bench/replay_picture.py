"""Nodes in use over time, a panel for each run, as SVG."""

WIDTH, HEIGHT, LEFT, GAP = 400, 64, 28, 34


def panel(workload, way, cap, usage, most, span):
    x, y = (lambda at: round(at / span * WIDTH, 1)), (lambda nodes: round(HEIGHT - nodes / most * HEIGHT, 1))
    steps = "".join(f"H{x(at)}V{y(total)}" for at, total in usage)
    end = usage[-1][0]
    return (
        f'<text y="-5" font-weight="bold">{workload}: {way}</text>'
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="#f2f2f2"/><path d="M0 {HEIGHT}{steps}Z" fill="#4c78a8"/>'
        f'<path d="M0 {y(cap)}H{WIDTH}" stroke="#c22" stroke-dasharray="4 2"/>'
        f'<text x="-4" y="{y(cap) + 4}" text-anchor="end" fill="#c22">{cap}</text>'
        f'<text x="{x(end)}" y="{HEIGHT + 12}" text-anchor="end">{end:.0f}</text>'
    )


def draw(panels, most):
    workloads = list(dict.fromkeys(workload for workload, *_ in panels))
    parts, rows = [], [0, 0]
    for workload, way, cap, usage in panels:
        span = max(other[-1][0] for name, _, _, other in panels if name == workload)
        column = workloads.index(workload) if workloads.index(workload) < 2 else rows.index(min(rows))
        at = (LEFT + column * (WIDTH + LEFT), 50 + rows[column] * (HEIGHT + GAP))
        rows[column] += 1
        parts.append(f'<g transform="translate{at}">{panel(workload, way, cap, usage, most, span)}</g>')
    size = f'width="{2 * (WIDTH + LEFT) + 12}" height="{40 + max(rows) * (HEIGHT + GAP)}"'
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">',
        f'<rect {size} fill="white"/>',
        f'<text x="{LEFT}" y="18">Nodes in use, of {most}, over time in units. The dashed line is the cap.</text>',
        *parts, "</svg>\n"])
