//! A bar chart in SVG. Each group has its own scale.

use super::report::figure;

const WIDTH: f64 = 720.0;
const BARS_START: f64 = 170.0;
const LONGEST_BAR: f64 = 460.0;
const ROW: f64 = 20.0;

pub struct Group {
    pub title: &'static str,
    /// Names and milliseconds.
    pub bars: Vec<(String, f64)>,
}

pub fn draw(groups: &[Group]) -> String {
    let (mut shapes, mut y) = (Vec::new(), 0.0);
    for Group { title, bars } in groups {
        y += ROW * 1.5;
        shapes.push(format!(r#"<text x="12" y="{y}" font-weight="bold">{title}</text>"#));
        let slowest = bars.iter().map(|bar| bar.1).fold(0.0, f64::max);
        for (name, time) in bars {
            y += ROW;
            let (length, top) = ((time / slowest * LONGEST_BAR).ceil(), y - 12.0);
            let colour = if name.starts_with("cas") { "#1a7f64" } else { "#aab2bd" };
            shapes.push(format!(
                r#"<text x="{}" y="{y}" text-anchor="end">{name}</text>"#,
                BARS_START - 8.0
            ));
            shapes.push(format!(
                r#"<rect x="{BARS_START}" y="{top}" width="{length}" height="15" fill="{colour}"/>"#
            ));
            shapes.push(format!(
                r#"<text x="{}" y="{y}">{} ms</text>"#,
                BARS_START + length + 6.0,
                figure(*time)
            ));
        }
    }
    let (height, shapes) = (y + ROW, shapes.join("\n"));
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
{shapes}
</svg>
"#
    )
}
