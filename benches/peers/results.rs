//! The figures of each round, and their medians.

use std::time::Instant;

use crate::Result;

#[derive(Default)]
pub struct Results(Vec<Figure>);

struct Figure {
    name: String,
    meaning: String,
    rounds: Vec<f64>,
}

pub fn quantile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share).round() as usize]
}

/// In seconds. What `work` returns is dropped after the clock has stopped.
pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let start = Instant::now();
    let made = std::hint::black_box(work()?);
    let seconds = start.elapsed().as_secs_f64();
    drop(made);
    Ok(seconds)
}

/// The median of many tries, in microseconds.
pub fn micros<T>(tries: usize, work: impl Fn() -> Result<T>) -> Result<f64> {
    Ok(quantile(&(0..tries).map(|_| timed(&work)).collect::<Result<Vec<_>>>()?, 0.5) * 1e6)
}

impl Results {
    /// Adds one round's value of a figure.
    pub fn add(&mut self, name: &str, value: f64, meaning: &str) {
        match self.0.iter_mut().find(|figure| figure.name == name) {
            Some(figure) => figure.rounds.push(value),
            None => self.0.push(Figure {
                name: name.into(),
                meaning: meaning.into(),
                rounds: vec![value],
            }),
        }
    }

    pub fn print(&self, as_json: bool) {
        if !as_json {
            println!("{:<40} {:>9} {:>21}  meaning", "name", "median", "range");
        }
        for Figure { name, meaning, rounds } in &self.0 {
            let values = [0.5, 0.0, 1.0].map(|share| quantile(rounds, share));
            let [median, least, most] =
                values.map(|value| format!("{value:.*}", if value < 100.0 { 2 } else { 0 }));
            match as_json {
                true => println!("{}", serde_json::json!({"name": name, "value": values[0]})),
                false => println!(
                    "{name:<40} {median:>9} {:>21}  {meaning}",
                    format!("{least} to {most}")
                ),
            }
        }
    }
}
