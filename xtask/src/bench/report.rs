//! The results, as Markdown tables.

use super::chart::Group;
use super::race::Measure;

#[derive(Default)]
pub struct Report {
    goals: Vec<String>,
    pub charted: Vec<Group>,
}

impl Report {
    /// Prints one race at once, since the next may take minutes.
    pub fn table(&self, title: &str, measures: &[Measure]) {
        println!("\n### {title}\n");
        println!(
            "| | Median, ms | Least to most | CPU, ms | Memory, MiB | Requests | Logins | Transferred, KiB | Disk, MiB |"
        );
        println!("| --- | --: | --: | --: | --: | --: | --: | --: | --: |");
        for measure in measures {
            let Measure { name, times, requests, logins, .. } = measure;
            let (Some(least), Some(most)) = (times.first(), times.last()) else {
                println!("| {name} | missing | | | | | | | |");
                continue;
            };
            let [median, least, most] =
                [measure.median(), least.as_secs_f64() * 1e3, most.as_secs_f64() * 1e3].map(figure);
            let (memory, transferred) = (measure.peak_memory >> 20, measure.transferred >> 10);
            let processor = measure.processor.as_millis();
            let disk = figure((measure.disk >> 10) as f64 / 1024.0);
            println!(
                "| {name} | {median} | {least} to {most} | {processor} | {memory} | {requests} | {logins} | {transferred} | {disk} |"
            );
        }
    }

    pub fn chart(&mut self, title: &'static str, measures: &[&Measure]) {
        let present = measures.iter().filter(|measure| !measure.times.is_empty());
        self.charted.push(Group {
            title,
            bars: present.map(|measure| (measure.name.clone(), measure.median())).collect(),
        });
    }

    pub fn ratio(&mut self, case: &str, own: &Measure, peer: &Measure, most: f64) {
        self.goal(case, own.median() / peer.median(), most, &format!("x {}", peer.name));
    }

    pub fn goal(&mut self, case: &str, measured: f64, most: f64, unit: &str) {
        let verdict = match measured {
            _ if measured.is_nan() => "peer missing",
            _ if measured <= most => "yes",
            _ => "**no**",
        };
        self.goals.push(format!("| {case} | {} | {most} | {unit} | {verdict} |", figure(measured)));
    }

    pub fn print_goals(&self) {
        println!(
            "\n### Goals\n\n| Case | Measured | At most | Unit | Met |\n| --- | --: | --: | --- | --- |"
        );
        println!("{}", self.goals.join("\n"));
    }
}

/// As many decimals as the noise leaves meaning in.
pub fn figure(value: f64) -> String {
    let decimals = match value.abs() {
        _ if value.fract() == 0.0 => 0,
        ..0.1 => 3,
        ..1.0 => 2,
        ..20.0 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}")
}
