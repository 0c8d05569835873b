//! What both peers are given: `SECONDS SYMBOLS... -- MINIDUMP...`, as Unspool's own drivers are.

use std::path::{Path, PathBuf};
use std::time::Duration;

pub struct Workload {
    pub time: Duration,
    pub symbols: Vec<PathBuf>,
    pub minidumps: Vec<&'static [u8]>,
}

impl Workload {
    pub fn from_arguments() -> Self {
        let mut words = std::env::args().skip(1);
        let seconds = words.next().and_then(|word| word.parse().ok());
        let symbols = words.by_ref().take_while(|word| word != "--");
        Self {
            time: Duration::from_secs_f64(seconds.expect("the seconds should come first")),
            symbols: symbols.map(PathBuf::from).collect(),
            minidumps: words.map(|word| read_for_good(word.as_ref())).collect(),
        }
    }
}

pub fn read_for_good(path: &Path) -> &'static [u8] {
    std::fs::read(path)
        .unwrap_or_else(|cause| panic!("{}: {cause}", path.display()))
        .leak()
}
