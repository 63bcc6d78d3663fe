//! Draws compile times as an SVG scatter plot with logarithmic axes.

const DECADES: i32 = 5;
const DECADE_PIXELS: f64 = 90.0;
const MARGIN: f64 = 60.0;
const SIDE: f64 = DECADES as f64 * DECADE_PIXELS;

/// `points` are milliseconds: ours, then LLVM's.
pub fn draw(title: &str, points: impl Iterator<Item = (f64, f64)>) -> String {
    let x = |milliseconds: f64| MARGIN + (milliseconds.log10() * DECADE_PIXELS).clamp(0.0, SIDE);
    let y = |milliseconds: f64| 2.0 * MARGIN + SIDE - x(milliseconds);
    let line = |from: (f64, f64), to: (f64, f64), colour: &str| {
        format!(
            r#"<path d="M{:.0} {:.0}L{:.0} {:.0}" stroke="{colour}"/>"#,
            x(from.0),
            y(from.1),
            x(to.0),
            y(to.1)
        )
    };
    let text = |x: f64, y: f64, anchor: &str, text: &str| {
        format!(r#"<text x="{x:.0}" y="{y:.0}" text-anchor="{anchor}">{text}</text>"#)
    };
    let (size, top) = (SIDE + 2.0 * MARGIN, 10f64.powi(DECADES));
    let mut parts = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {size} {size}" font-family="sans-serif" font-size="13">"#
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.into(),
        text(size / 2.0, 24.0, "middle", title),
        text(MARGIN, MARGIN - 12.0, "middle", "swell"),
        text(size / 2.0, size - 14.0, "middle", "LLVM: opt, llc and ld.lld"),
    ];
    for (decade, label) in (0..).zip(["1 ms", "10 ms", "100 ms", "1 s", "10 s", "100 s"]) {
        let at = 10f64.powi(decade);
        parts.extend([line((at, 1.0), (at, top), "#ddd"), line((1.0, at), (top, at), "#ddd")]);
        parts.extend([
            text(x(at), y(1.0) + 18.0, "middle", label),
            text(MARGIN - 6.0, y(at) + 4.0, "end", label),
        ]);
    }
    for factor in [1.0, 10.0, 100.0] {
        parts.extend([
            line((factor, 1.0), (top, top / factor), "#888"),
            text(x(top) + 6.0, y(top / factor), "start", &format!("{factor}×")),
        ]);
    }
    parts.extend(points.map(|(ours, theirs)| {
        format!(r##"<circle cx="{:.1}" cy="{:.1}" r="3" fill="#16a" opacity=".7"/>"##, x(theirs), y(ours))
    }));
    parts.join("\n") + "\n</svg>\n"
}
