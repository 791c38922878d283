//! The notation of the story files.
//!
//! ```text
//! == A title starts a story, on keys of its own: s and s2
//! STOCK.SET s 1 HOLD ~30s       -> OK
//! BUY s mei FORMAT MAP          -> {status: OK, order: {expires_at: @30s}}
//! wait ~30s
//! repeat 3 BUY s u# DATA <9*x>  -> ALL_HELD
//! redis DEL s                   -> 1
//! ```
//!
//! - Commands lack `SECKILL.`, unless they follow `redis`. What follows `->` is a pattern; see
//!   `pattern.rs`. An indented line continues the one before, and `#` starts a comment line.
//! - `~30s` is a duration and `@30s` an instant in story time, which passes only in `wait` and runs
//!   faster than the clock. Use multiples of 10 s: the rest is a busy server's leeway.
//! - `repeat 3` and `<3*text>` repeat a line and a text, with `#` counting from 1.
//! - `'Quotes'` keep spaces in an argument, `\x00` is a byte, and `$name` is what a pattern kept.
//! - A title ends in `[server]` if the story needs Redis's own commands, and in `[sandbox]` if it
//!   needs the exact millisecond (`~1ms`) or a moment before the timer has run.
//! - A server's timer may or may not have run after `wait`. `SWEEP` before looking at counters.

pub struct Story {
    pub title: String,
    pub only: Only,
    pub steps: Vec<Step>,
}

#[derive(PartialEq)]
pub enum Only {
    Anywhere,
    Sandbox,
    Server,
}

pub struct Step {
    pub line: usize,
    pub action: Action,
}

pub enum Action {
    Wait { story_ms: u64 },
    Call { command: String, expected: String },
}

impl Story {
    pub fn waits(&self) -> bool {
        (self.steps.iter()).any(|step| matches!(step.action, Action::Wait { .. }))
    }

    pub fn uses_time(&self) -> bool {
        self.steps.iter().any(|step| match &step.action {
            Action::Wait { .. } => true,
            Action::Call { command, expected } => {
                command.contains(['~', '@']) || expected.contains('@')
            }
        })
    }
}

pub fn parse(file: &str) -> Vec<Story> {
    let mut stories = Vec::new();
    for (line, text) in joined_lines(file) {
        if let Some(title) = text.strip_prefix("== ") {
            stories.push(Story {
                title: title.into(),
                only: match title.rsplit(' ').next() {
                    Some("[sandbox]") => Only::Sandbox,
                    Some("[server]") => Only::Server,
                    _ => Only::Anywhere,
                },
                steps: Vec::new(),
            });
            continue;
        }
        let story = stories.last_mut().expect("a file starts with a title");
        let steps = actions(&expanded(&text)).into_iter();
        story
            .steps
            .extend(steps.map(|action| Step { line, action }));
    }
    stories
}

fn joined_lines(file: &str) -> Vec<(usize, String)> {
    let mut lines: Vec<(usize, String)> = Vec::new();
    for (index, text) in file.lines().enumerate() {
        match lines.last_mut() {
            _ if text.is_empty() || text.starts_with('#') => {}
            Some((_, before)) if text.starts_with(' ') => before.push_str(text),
            _ => lines.push((index + 1, text.into())),
        }
    }
    lines
}

fn actions(text: &str) -> Vec<Action> {
    if let Some(duration) = text.strip_prefix("wait ~") {
        let story_ms = story_ms(duration);
        return vec![Action::Wait { story_ms }];
    }
    if let Some(rest) = text.strip_prefix("repeat ") {
        let (times, text) = rest.split_once(' ').expect("repeat TIMES COMMAND");
        return counted(times, text).flat_map(|it| actions(&it)).collect();
    }
    let Some((command, expected)) = text.split_once(" -> ") else {
        panic!("a command needs its answer: {text}");
    };
    vec![Action::Call {
        command: command.trim().into(),
        expected: expected.trim().into(),
    }]
}

fn expanded(text: &str) -> String {
    let Some((before, rest)) = text.split_once('<') else {
        return text.into();
    };
    let (times, rest) = rest.split_once('*').expect("<TIMES*TEXT>");
    let (piece, after) = rest.split_once('>').expect("<TIMES*TEXT>");
    let pieces: String = counted(times, piece).collect();
    format!("{before}{pieces}{}", expanded(after))
}

fn counted(times: &str, text: &str) -> impl Iterator<Item = String> {
    let times: usize = times.parse().expect("a number of times");
    (1..=times).map(|n| text.replace('#', &n.to_string()))
}

pub fn story_ms(text: &str) -> u64 {
    let (digits, unit_ms) = match text.strip_suffix("ms") {
        Some(digits) => (digits, 1),
        None => (text.trim_end_matches('s'), 1000),
    };
    digits.parse::<u64>().expect("story time is in s or ms") * unit_ms
}

pub fn words(command: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for (index, piece) in command.split('\'').enumerate() {
        match index % 2 {
            0 => words.extend(piece.split_whitespace()),
            _ => words.push(piece),
        }
    }
    words
}

pub fn unescaped(word: &str) -> Vec<u8> {
    let mut pieces = word.split("\\x");
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (hex, rest) = piece.split_at(2);
        bytes.push(u8::from_str_radix(hex, 16).expect("two hex digits"));
        bytes.extend(rest.bytes());
    }
    bytes
}
