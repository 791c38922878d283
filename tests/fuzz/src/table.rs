//! The tool's reader of CSV files and workbooks, with a column of each kind of value.

use std::io::{Cursor, Write};

use seckill_cli::sheet::{self, Column, Fault, Row, Sheet, Source};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

const COLUMNS: [Column; 4] = [
    Column::required("item", "sku"),
    Column::required("total", "quantity qty stock"),
    Column::optional("start", "start 开始"),
    Column::optional("data", "note"),
];

/// The parts of a workbook, by their names.
const WORKBOOK: [(&str, &str); 6] = [
    (
        "xl/s.xml",
        r#"<worksheet><sheetData><row r="2"><c r="B2" t="s"><v>0</v></c><c t="inlineStr"><is><t>total</t></is></c>
        <c t="str"><v>day</v></c></row><row hidden="0"><c r="B3" s="1"><v>7</v></c><c><f>2+3</f><v>5</v></c>
        <c s="2"><v>46000.5</v></c></row></sheetData><mergeCells><mergeCell ref="A1:C1"/></mergeCells></worksheet>"#,
    ),
    ("xl/sharedStrings.xml", "<sst><si><t>item</t></si></sst>"),
    (
        "xl/styles.xml",
        r#"<styleSheet><numFmts><numFmt numFmtId="164" formatCode="000"/></numFmts>
        <cellXfs><xf/><xf numFmtId="164"/><xf numFmtId="22"/></cellXfs></styleSheet>"#,
    ),
    (
        "xl/workbook.xml",
        r#"<workbook><sheets><sheet name="A" r:id="r"/></sheets><calcPr fullCalcOnLoad="0"/></workbook>"#,
    ),
    (
        "xl/_rels/workbook.xml.rels",
        r#"<Relationships><Relationship Id="r" Type="/worksheet" Target="s.xml"/></Relationships>"#,
    ),
    (
        "_rels/.rels",
        r#"<Relationships><Relationship Type="/relationships/officeDocument" Target="xl/workbook.xml"/></Relationships>"#,
    ),
];

type Entry = (String, i64, Option<i64>, Option<String>);

pub fn files() -> Vec<Vec<u8>> {
    let files = [
        "item,total\nphone,5\ncase,300\n",
        "\u{feff}Item;Total;Start\r\n手机;12;2027-01-01T00:00:00+08:00\r\n007;0;\r\n",
        "sku\tqty\tdata\nK1\t12.0000\t\"two\nlines\"\n'=1+1\t3\t\"say \"\"hi\"\"\"\n",
        "Stock list\n\nitem,total,start\n=\"0042\",1,2027-01-01 10:00+01\n\"a,b\",2,\n",
    ];
    let parts = WORKBOOK.map(|(_, xml)| xml).join("\0").into_bytes();
    let workbooks = [zipped(&parts), parts];
    files.map(Vec::from).into_iter().chain(workbooks).collect()
}

/// No fuzzer would guess an archive's checksums, so it may give the parts, with a NUL between them.
fn zipped(parts: &[u8]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for ((name, _), xml) in WORKBOOK.iter().zip(parts.split(|&byte| byte == 0)) {
        zip.start_file(name, stored).expect("the name is new");
        zip.write_all(xml).expect("it is in memory");
    }
    zip.finish().expect("it is in memory").into_inner()
}

/// A file reads the same in UTF-16, and any cell that `export` guards reads as it was.
pub fn read_every_way(input: &[u8]) -> bool {
    let file = match input {
        [b'<', ..] => zipped(input),
        _ => input.to_vec(),
    };
    let entries = read(file.clone());
    if let (Ok(text), false) = (str::from_utf8(&file), file.starts_with(b"PK")) {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let units = "\u{feff}".encode_utf16().chain(text.encode_utf16());
        let wide = read(units.flat_map(u16::to_le_bytes).collect());
        assert!(
            entries.is_none() || wide == entries,
            "{wide:?}, {entries:?}"
        );
    }
    for (item, _, _, data) in entries.iter().flatten() {
        assert_eq!(sheet::id(sheet::guard_id(item).trim()).as_ref(), Ok(item));
        if let Some(data) = data {
            assert_eq!(
                sheet::text(sheet::guard_text(data).trim()).as_ref(),
                Ok(data)
            );
        }
    }
    entries.is_some()
}

fn read(file: Vec<u8>) -> Option<Vec<Entry>> {
    let mut entries = Vec::new();
    let sheet = Sheet::of(file, &Source::default(), &[&COLUMNS]).ok()?;
    let faults = sheet.each_row(|row| entry(row).map(|entry| entries.push(entry)));
    faults.is_empty().then_some(entries)
}

fn entry(row: &Row) -> Result<Entry, Fault> {
    Ok((
        row.need("item", sheet::id)?,
        row.count("total", 0..=1_000_000)?,
        row.get("start", sheet::time)?,
        row.get("data", sheet::text)?,
    ))
}
