//! Reads the file of `sync --statements`. It knows only as much SQL as it takes to find the
//! statements and their parameters. The database judges the rest.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::parameters::{OF_STOCK, PARAMETERS, Parameter, TAKEN};

pub const STOCK: &str = "stock";
const TYPES: [&str; 10] = [
    "placed",
    "amended",
    "confirmed",
    "cancelled",
    "expired",
    "returned",
    "refunded",
    "waiting",
    "left",
    STOCK,
];
/// No statement that starts with one of these can end a transaction.
const VERBS: [&str; 6] = ["INSERT", "UPDATE", "DELETE", "REPLACE", "MERGE", "WITH"];
const FILE_BYTES_MAX: u64 = 1 << 20;

#[derive(Default)]
pub struct Statement {
    pub line: usize,
    pub types: Vec<&'static str>,
    /// It may touch no row.
    pub is_optional: bool,
    /// Its text, in which a space stands for each comment.
    pub tokens: Vec<Token>,
    pub parameters: Vec<&'static Parameter>,
    /// The token at which the row of a plain `INSERT ... VALUES (...)` starts.
    pub row_at: Option<usize>,
}

pub enum Token {
    Sql(String),
    Parameter(&'static Parameter),
}

pub fn read(path: &Path) -> Result<Vec<Statement>> {
    use std::io::Read;
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path)?;
    let length = file.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes)?;
    ensure!(length as u64 <= FILE_BYTES_MAX, "it is larger than 1 MiB");
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(
        !is_damaged && !text.contains('\0'),
        "it is not text in UTF-8. Save it as that"
    );
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut reader, mut rest, mut line) = (Reader::default(), text.as_str(), 1);
    while !rest.is_empty() {
        let length = token_length(rest).with_context(|| format!("line {line}"))?;
        let token;
        (token, rest) = rest.split_at(length);
        (reader.take(token, line)).with_context(|| format!("line {line}"))?;
        line += token.matches('\n').count();
    }
    reader.end_statement();
    reader.end_section()?;
    ensure!(!reader.done.is_empty(), "it has no statements");
    Ok(reader.done)
}

pub fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '$')
}

fn token_length(text: &str) -> Result<usize> {
    let first = text.chars().next().unwrap_or_default();
    let rest = &text[first.len_utf8()..];
    let tail = match first {
        '-' if rest.starts_with('-') => rest.find('\n').unwrap_or(rest.len()),
        '/' if rest.starts_with('*') => rest[1..].find("*/").context("/* is never closed")? + 3,
        '\'' | '"' | '`' => {
            let end = rest.find(first).context("a quote is never closed")?;
            // Only MySQL would take it for an escape.
            let backslashes = end - rest[..end].trim_end_matches('\\').len();
            ensure!(
                backslashes.is_multiple_of(2),
                "write a quote inside quotes twice, without a backslash"
            );
            end + 1
        }
        ':' if rest.starts_with(':') => 1,
        _ if first == ':' || is_in_word(first) => {
            rest.find(|it| !is_in_word(it)).unwrap_or(rest.len())
        }
        _ => 0,
    };
    Ok(first.len_utf8() + tail)
}

#[derive(Default)]
struct Reader {
    done: Vec<Statement>,
    /// Of the present section.
    types: Vec<&'static str>,
    is_section_empty: bool,
    next: Statement,
    /// The last line that has SQL.
    last_line: usize,
}

impl Reader {
    fn take(&mut self, token: &str, line: usize) -> Result<()> {
        let is_comment = token.starts_with("--") || token.starts_with("/*");
        if is_comment {
            self.take_comment(token, line)?;
        }
        if is_comment || token.trim().is_empty() {
            // On MySQL, the end of a line ends a comment that starts with #.
            let space = if token == "\n" { token } else { " " };
            let space = self.next.tokens.first().map(|_| Token::Sql(space.into()));
            self.next.tokens.extend(space);
            return Ok(());
        }
        self.last_line = line;
        if token == ";" {
            self.end_statement();
            return Ok(());
        }
        if self.next.tokens.is_empty() {
            ensure!(
                !self.types.is_empty(),
                "say first when the statement runs, with a line such as `-- on placed`"
            );
            ensure!(
                VERBS.iter().any(|verb| token.eq_ignore_ascii_case(verb)),
                "a statement starts with one of {}, not with {token:?}. Any other could end sync's transaction",
                VERBS.join(", ")
            );
            (self.next.line, self.next.types) = (line, self.types.clone());
        }
        ensure!(
            !token.eq_ignore_ascii_case("ROLLBACK"),
            "ROLLBACK would end sync's transaction"
        );
        ensure!(
            !token.starts_with(['?', '$']),
            "a parameter has a name, such as :order_id, and is not {token}"
        );
        let token = match token.strip_prefix(':') {
            None | Some("" | ":") => Token::Sql(token.into()),
            Some(name) => Token::Parameter(self.parameter(name)?),
        };
        self.next.tokens.push(token);
        Ok(())
    }

    fn parameter(&mut self, name: &str) -> Result<&'static Parameter> {
        let fits = |it: &&Parameter| match self.types == [STOCK] {
            true => OF_STOCK.contains(&it.0),
            false => it.0 != TAKEN,
        };
        let known = PARAMETERS.iter().filter(fits);
        let Some(parameter) = known.clone().find(|it| it.0 == name) else {
            let names = Vec::from_iter(known.map(|it| it.0)).join(" :");
            bail!("this section has no parameter :{name}. It has :{names}");
        };
        self.next.parameters.push(parameter);
        Ok(parameter)
    }

    /// A heading that is taken for a remark would give its statements to the section above.
    fn take_comment(&mut self, comment: &str, line: usize) -> Result<()> {
        let comment = comment.to_lowercase();
        let words = comment.split(|it| !is_in_word(it));
        let words = Vec::from_iter(words.filter(|word| !["", "and", "or"].contains(word)));
        let known = |word: &&str| TYPES.into_iter().find(|it| it == word);
        let types = match words.as_slice() {
            ["optional"] => None,
            ["on", types @ ..] => Some(types),
            ["when" | "no" | "in", types @ ..] | types => {
                ensure!(
                    types.is_empty() || !types.iter().all(|it| known(it).is_some()),
                    "to start a section, write `-- on {}`",
                    types.join(", ")
                );
                return Ok(());
            }
        };
        ensure!(
            line > self.last_line,
            "put {comment:?} on a line of its own, above its statement"
        );
        ensure!(
            self.next.tokens.is_empty(),
            "the statement before this line lacks its semicolon"
        );
        self.next.is_optional = types.is_none();
        let Some(types) = types else { return Ok(()) };
        self.end_section()?;
        let types = Option::<Vec<_>>::from_iter(types.iter().map(known));
        self.types = types
            .filter(|it| !it.is_empty())
            .with_context(|| format!("{comment:?} must name types out of {}", TYPES.join(", ")))?;
        self.is_section_empty = true;
        ensure!(
            self.types.len() == 1 || !self.types.contains(&STOCK),
            "stock needs a section of its own"
        );
        Ok(())
    }

    fn end_statement(&mut self) {
        if !self.next.tokens.is_empty() {
            self.next.row_at = row_at(&self.next.tokens);
            self.done.push(std::mem::take(&mut self.next));
            self.is_section_empty = false;
        }
    }

    fn end_section(&self) -> Result<()> {
        ensure!(
            !self.is_section_empty,
            "the section `-- on {}` has no statement. To share one, list the types in one line",
            self.types.join(", ")
        );
        Ok(())
    }
}

fn row_at(tokens: &[Token]) -> Option<usize> {
    let is =
        |at: usize, word| matches!(&tokens[at], Token::Sql(it) if it.eq_ignore_ascii_case(word));
    let find = |word| (0..tokens.len()).find(|&at| is(at, word));
    let (start, mut depth) = (find("VALUES")? + 1, 0);
    // A subquery, or the id of the row before, would not see the other rows of one statement.
    let looks_back = ["SELECT", "LAST_INSERT_ID", "LAST_INSERT_ROWID"].map(find) != [None; 3];
    let is_one_row = (start..tokens.len()).all(|at| {
        depth += i32::from(is(at, "("));
        let is_inside = depth > 0;
        depth -= i32::from(is(at, ")"));
        is_inside || is(at, " ") || is(at, "\n")
    });
    (is(0, "INSERT") && is_one_row && !looks_back).then_some(start)
}
