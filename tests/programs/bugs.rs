// More bugs, in the manner of bugs.c. Build it with `-C panic=abort`.
use std::hint::black_box;

struct Table<T> {
    rows: Vec<T>,
}

impl<T: Copy> Table<T> {
    #[inline(never)]
    fn row(&self, at: usize) -> T {
        self.rows[at]
    }
}

fn parse_port(text: &str) -> u16 {
    text.parse().unwrap()
}

fn check_ages(ages: &[i32]) -> i32 {
    ages.iter()
        .map(|age| if *age < 0 { panic!("an age of {}", age) } else { *age })
        .sum()
}

#[allow(unconditional_recursion)]
fn count_down(depth: u64) -> u64 {
    black_box(count_down(black_box(depth + 1))) + 1
}

fn main() {
    let words: Vec<String> = std::env::args().collect();
    let at = black_box(7);
    black_box(match (words[1].as_str(), words.len() > 2) {
        ("row", false) => Table { rows: vec![1u64; 3] }.row(at),
        ("row", true) => Table { rows: vec![1u8; 3] }.row(at).into(),
        ("parse_port", _) => parse_port(black_box("http")).into(),
        ("check_ages", _) => check_ages(black_box(&[4, -1])) as u64,
        _ => count_down(0),
    });
}
