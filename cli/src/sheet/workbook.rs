//! Writes one sheet of an `.xlsx` workbook out as CSV, so that it is read as any other file is.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufReader, Cursor, Read};

use anyhow::{Context, Result, bail, ensure};
use calamine::{DataRef, Dimensions, Reader, SheetType, SheetVisible, Xlsx};
use quick_xml::events::{BytesStart, Event};
use zip::ZipArchive;

use super::Source;
use super::values::{flawed, is_no_value};

/// For all that the archive holds, and again for the text of the sheet, whose cells can share one string.
const BYTES_MAX: usize = 200_000_000;
const TOO_LARGE: &str = "it unpacks to over 200 MB. Save the sheet as CSV, which has no limit";
const COLUMNS_MAX: u32 = 1000;
/// With more, it is not worth looking whether all but one are empty.
const SHEETS_SEARCHED_MAX: usize = 10;

type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;
type Book<'a> = Xlsx<Cursor<&'a [u8]>>;

/// What CSV cannot say about a sheet.
#[derive(Default)]
pub struct Layout {
    /// Its quotes are then our own, and surely right.
    pub is_workbook: bool,
    pub hidden_rows: HashSet<usize>,
    pub merged: Vec<Dimensions>,
    has_formulas: bool,
    /// Its writer could not compute, and stored 0 or nothing for each formula.
    is_uncomputed: bool,
}

/// `None` for a file that is not an archive.
pub fn read(bytes: &[u8], source: &Source) -> Result<Option<(String, Layout)>> {
    let path = &source.file;
    ensure!(
        !bytes.starts_with(b"\xD0\xCF\x11\xE0"),
        "{path:?} is an .xls workbook, or has a password. Save it as .xlsx with no password, or as CSV"
    );
    if !bytes.starts_with(b"PK\x03\x04") {
        ensure!(
            source.sheet.is_none(),
            "--sheet is for a workbook, and {path:?} is none"
        );
        return Ok(None);
    }
    let sheet = convert(bytes, source.sheet.as_deref()).map(Some);
    sheet.with_context(|| format!("cannot read the workbook {path:?}"))
}

fn convert(bytes: &[u8], wanted: Option<&str>) -> Result<(String, Layout)> {
    const DAMAGED: &str = "it is damaged or cut short. Save it again";
    let mut archive = ZipArchive::new(Cursor::new(bytes)).context(DAMAGED)?;
    ensure!(
        archive.index_for_name("xl/workbook.xml").is_some(),
        "it is not .xlsx, but perhaps .ods, .xlsb or .zip. Save the sheet as .xlsx or as CSV"
    );
    ensure!(is_small(&mut archive).context(DAMAGED)?, TOO_LARGE);
    let mut book = Xlsx::new(Cursor::new(bytes)).context(DAMAGED)?;
    let (place, name) = choose(&mut book, wanted)?;
    let mut layout = layout(&mut archive, place).context(DAMAGED)?;
    layout.is_workbook = true;
    layout.merged = book.merge_cells_by_sheet_name(&name).context(DAMAGED)?;
    Ok((text(&mut book, &name, &layout)?, layout))
}

/// By unpacking it, since the sizes that it states may be false.
fn is_small(archive: &mut Archive) -> Result<bool> {
    let mut room = BYTES_MAX as u64 + 1;
    for part in 0..archive.len() {
        room -= io::copy(&mut archive.by_index(part)?.take(room), &mut io::sink())?;
    }
    Ok(room > 0)
}

/// The sheet that is named, or else the only one that can be seen and is not empty.
fn choose(book: &mut Book, wanted: Option<&str>) -> Result<(usize, String)> {
    let mut sheets = Vec::from_iter(book.sheets_metadata().iter().cloned().enumerate());
    sheets.retain(|(_, sheet)| sheet.typ == SheetType::WorkSheet);
    let names = Vec::from_iter(sheets.iter().take(100).map(|it| format!("{:?}", it.1.name)));
    sheets.retain(|(_, sheet)| match wanted {
        Some(name) => sheet.name.trim() == name.trim(),
        None => sheet.visible == SheetVisible::Visible,
    });
    if (2..=SHEETS_SEARCHED_MAX).contains(&sheets.len()) {
        sheets.retain(|(_, sheet)| !is_empty(book, &sheet.name).unwrap_or(false));
    }
    match &sheets[..] {
        [(place, sheet)] => Ok((*place, sheet.name.clone())),
        _ => bail!(
            "it has the sheets {}. Say which to read with --sheet NAME",
            names.join(", ")
        ),
    }
}

fn is_empty(book: &mut Book, name: &str) -> Result<bool> {
    let mut cells = book.worksheet_cells_reader(name)?;
    while let Some(cell) = cells.next_cell_with_formula_metadata()? {
        if cell.value != DataRef::Empty || cell.formula.is_some() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// What calamine does not report.
fn layout(archive: &mut Archive, place: usize) -> Result<Layout> {
    let value = |tag: &BytesStart, name: &str| {
        let mut all = tag.attributes();
        let mut all = all.with_checks(false).map_while(Result::ok);
        Some(
            all.find(|it| it.key.local_name().as_ref() == name)?
                .value
                .to_string(),
        )
    };
    let is_set = |tag: &BytesStart, name| matches!(value(tag, name).as_deref(), Some("1" | "true"));
    let (mut layout, mut ids, mut part, mut row) = (Layout::default(), Vec::new(), None, 0_usize);
    each_tag(archive, "xl/workbook.xml", |name, tag| match name {
        "sheet" => ids.push(value(tag, "id")),
        "calcPr" => layout.is_uncomputed = is_set(tag, "fullCalcOnLoad"),
        _ => {}
    })?;
    each_tag(archive, "xl/_rels/workbook.xml.rels", |_, tag| {
        if ids.get(place) == Some(&value(tag, "Id")) {
            part = value(tag, "Target");
        }
    })?;
    let part = part.context("the sheet has no part")?;
    let part = (part.strip_prefix('/')).map_or(format!("xl/{part}"), String::from);
    each_tag(archive, &part, |name, tag| match name {
        "row" => {
            let number = value(tag, "r").and_then(|number| number.parse().ok());
            row = number.unwrap_or(row.saturating_add(1));
            (layout.hidden_rows).extend(is_set(tag, "hidden").then_some(row));
        }
        "f" => layout.has_formulas = true,
        _ => {}
    })?;
    Ok(layout)
}

fn each_tag(
    archive: &mut Archive,
    part: &str,
    mut visit: impl FnMut(&str, &BytesStart),
) -> Result<()> {
    let mut xml = quick_xml::Reader::from_reader(BufReader::new(archive.by_name(part)?));
    let mut buffer = Vec::new();
    loop {
        match xml.read_event_into(&mut buffer)? {
            Event::Start(tag) | Event::Empty(tag) => visit(tag.local_name().as_ref(), &tag),
            Event::Eof => return Ok(()),
            _ => {}
        }
        buffer.clear();
    }
}

/// Cell by cell: calamine's ranges take memory for every empty cell too.
fn text(book: &mut Book, name: &str, layout: &Layout) -> Result<String> {
    let mut uncomputed = HashSet::new();
    if layout.has_formulas {
        let mut cells = book.worksheet_cells_reader(name)?;
        while let Some(cell) = cells.next_cell_with_formula_metadata()? {
            if cell.formula.is_some() && (layout.is_uncomputed || cell.value == DataRef::Empty) {
                uncomputed.insert(cell.pos);
            }
        }
    }
    let mut cells = book.worksheet_cells_reader(name)?;
    let (mut text, mut last, mut widths) = (String::new(), None, HashMap::new());
    let mut width = 0;
    while let Some((cell, style)) = cells.next_cell_with_style_id()? {
        let (row, column) = cell.get_position();
        let digits = *widths.entry(style).or_insert_with(|| {
            let format = (cells.styles().get(style)).and_then(|it| it.number_format.as_ref());
            format.map_or(Some(0), |format| least_digits(&format.format_code))
        });
        let written = match uncomputed.contains(&(row, column)) {
            true => flawed(
                "",
                "its formula has not been computed. Open the workbook in a spreadsheet, recalculate it and save it",
            ),
            false => written(cell.get_value(), digits),
        };
        if written.trim().is_empty() {
            continue;
        }
        let number = u64::from(row) + 1;
        ensure!(
            column < COLUMNS_MAX,
            "row {number} has a value in column {}, and the most is {COLUMNS_MAX} columns",
            column + 1
        );
        ensure!(
            last < Some((row, column)),
            "the cells of row {number} are out of order. Save it again"
        );
        let (last_row, mut last_column) = last.unwrap_or_default();
        if row > last_row {
            // As a spreadsheet saves it: a row that ends early is no row of one cell.
            text += if last_column < width { "," } else { "" };
            text += &"\n".repeat((row - last_row) as usize);
            last_column = 0;
        }
        text += &",".repeat((column - last_column) as usize);
        text.extend(["\"", &written.replace('"', "\"\""), "\""]);
        (last, width) = (Some((row, column)), width.max(column));
        ensure!(text.len() <= BYTES_MAX, TOO_LARGE);
    }
    Ok(text + if width > 0 { "," } else { "" })
}

/// How many digits a number format fills up with zeros. `None` if it shows more than the number.
fn least_digits(code: &str) -> Option<usize> {
    if code.bytes().all(|byte| byte == b'0') {
        return Some(code.len()).filter(|digits| *digits <= 256);
    }
    let positive = code.split(';').next()?.rsplit(']').next()?;
    let has_letter = (positive.split('\\').skip(1)).any(|it| it.starts_with(char::is_alphanumeric));
    let has_text = has_letter || positive.contains('"') || positive.contains("E+");
    (!has_text && !positive.split('.').next()?.contains("00")).then_some(0)
}

fn written(value: &DataRef, digits: Option<usize>) -> String {
    const DATE: &str = "it is a date or a time, which a workbook keeps with no offset from UTC. Store it as text, \
        or give a column of times its offset, as in --map 'HEADING:*=*+08:00'";
    match (value, digits) {
        (DataRef::Empty, _) => String::new(),
        (DataRef::String(text) | DataRef::DurationIso(text), _) => text.clone(),
        (DataRef::SharedString(text), _) => (*text).into(),
        (DataRef::Bool(value), _) => value.to_string().to_uppercase(),
        (DataRef::Error(error), _) if is_no_value(&error.to_string()) => error.to_string(),
        (DataRef::Error(_), _) => flawed("", "its formula gives an error"),
        (DataRef::DateTimeIso(time), _) => flawed(time, DATE),
        (DataRef::DateTime(time), _) if (0.0..3e6).contains(&time.as_f64()) => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            let time = format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}");
            flawed(&time, DATE)
        }
        (DataRef::DateTime(_), _) | (_, None) => flawed(
            "",
            "its number format shows something other than the number. Give it the format General, or store it as text",
        ),
        (DataRef::Int(number), Some(digits)) => format!("{number:0digits$}"),
        // A spreadsheet shows 15 digits, so that 0.1 * 3 * 10 is 3.
        (DataRef::Float(number), Some(digits)) if number.abs() < 1e15 => {
            let shown = format!("{number:.14e}").parse().unwrap_or(*number);
            format!("{shown:0digits$}")
        }
        (DataRef::Float(_), _) => flawed(
            "",
            "it is a long number, of which a spreadsheet keeps only 15 digits. Export the column again as text",
        ),
    }
}
