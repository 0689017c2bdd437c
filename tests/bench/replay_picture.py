"""Nodes in use over time, as SVG: a column for each workload and a panel for each way of capping it."""

from replay_figures import last_end, usage_over_time

WIDTH, HEIGHT, LEFT, GAP = 320, 64, 28, 36


def panel(workload, way, times, span):
    def x(at):
        return round(at / span * WIDTH, 1)

    def y(nodes):
        return round(HEIGHT - nodes / workload.partition * HEIGHT, 1)

    def area(pairs, colour):
        steps = "".join(f"H{x(at)}V{y(total)}" for at, total in usage_over_time(*zip(*pairs)))
        return f'<path d="M0 {HEIGHT}{steps}Z" fill="{colour}"/>'

    pairs = list(zip(workload.jobs, times))
    watched = [(job, interval) for job, interval in pairs if job.workflow == workload.watched]
    return "".join([
        f'<text y="-5" font-weight="bold">{workload.name}: {way}</text>',
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="#f2f2f2"/>',
        area(pairs, "#4c78a8"), area(watched, "#f5a623") if watched else "",
        f'<path d="M0 {y(workload.cap)}H{WIDTH}" stroke="#c22" stroke-dasharray="4 2"/>',
        f'<text x="-4" y="{y(workload.cap) + 4}" text-anchor="end" fill="#c22">{workload.cap}</text>',
        f'<text x="{x(last_end(times))}" y="{HEIGHT + 12}" text-anchor="end">{last_end(times)} s</text>'])


def draw(columns):
    """From (workload, times by way)."""
    parts = []
    for column, (workload, times_by_way) in enumerate(columns):
        span = max(map(last_end, times_by_way.values()))
        for row, (way, times) in enumerate(times_by_way.items()):
            at = (LEFT + column * (WIDTH + LEFT), 66 + row * (HEIGHT + GAP))
            parts.append(f'<g transform="translate{at}">{panel(workload, way, times, span)}</g>')
    rows = max(len(times_by_way) for _, times_by_way in columns)
    size = f'width="{len(columns) * (WIDTH + LEFT) + 12}" height="{52 + rows * (HEIGHT + GAP)}"'
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">',
        f'<rect {size} fill="white"/>',
        f'<text x="{LEFT}" y="18">Nodes in use over time. The dashed line is the cap.</text>',
        f'<text x="{LEFT}" y="33">Orange is the pull requests in "mixed", and the large jobs in "stream".</text>',
        *parts, "</svg>\n"])
