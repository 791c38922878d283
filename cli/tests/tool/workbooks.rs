//! `.xlsx` workbooks give what the clean CSV file gives, or say why not.

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::kit::Shop;

/// Style 1 shows three digits, 2 a date, 3 thousands, and 4 some text.
const STYLES: &str = r##"<styleSheet><numFmts><numFmt numFmtId="164" formatCode="000"/>
    <numFmt numFmtId="165" formatCode="&quot;K-&quot;0"/></numFmts><cellXfs><xf numFmtId="0"/>
    <xf numFmtId="164"/><xf numFmtId="22"/><xf numFmtId="4"/><xf numFmtId="165"/></cellXfs></styleSheet>"##;
const SCHEMA: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

fn zip(parts: &[(String, String)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, xml) in parts {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Each sheet is its attributes and its XML.
fn workbook(sheets: &[(&str, &str)], settings: &str) -> Vec<u8> {
    let link = |id: &str, kind: &str, part: &str| {
        format!(r#"<Relationship Id="{id}" Type="{SCHEMA}/{kind}" Target="{part}"/>"#)
    };
    let (mut parts, mut list, mut links) = (Vec::new(), String::new(), String::new());
    for (n, (attributes, xml)) in sheets.iter().enumerate() {
        list += &format!(r#"<sheet {attributes} r:id="r{n}"/>"#);
        links += &link(&format!("r{n}"), "worksheet", &format!("s{n}.xml"));
        parts.push((
            format!("xl/s{n}.xml"),
            format!("<worksheet>{xml}</worksheet>"),
        ));
    }
    let root = link("r", "officeDocument", "xl/workbook.xml");
    let strings = format!("<sst><si><t>{}</t></si></sst>", "x".repeat(1_000_000));
    let has_strings = sheets.iter().any(|(_, xml)| xml.contains(r#"t="s""#));
    parts.extend(has_strings.then(|| ("xl/sharedStrings.xml".into(), strings)));
    parts.extend(
        [
            (
                "_rels/.rels",
                format!("<Relationships>{root}</Relationships>"),
            ),
            (
                "xl/_rels/workbook.xml.rels",
                format!("<Relationships>{links}</Relationships>"),
            ),
            (
                "xl/workbook.xml",
                format!("<workbook><sheets>{list}</sheets>{settings}</workbook>"),
            ),
            ("xl/styles.xml", STYLES.into()),
        ]
        .map(|(name, xml)| (name.to_owned(), xml)),
    );
    zip(&parts)
}

/// Cells have `|` between them. One that is not XML already is a number if it can be, and else text.
fn table(rows: &str) -> String {
    let cell = |cell: &str| match cell {
        "" => "<c/>".into(),
        _ if cell.starts_with('<') => cell.into(),
        _ if cell.parse::<f64>().is_ok() && !cell.starts_with("00") => {
            format!("<c><v>{cell}</v></c>")
        }
        _ => format!(r#"<c t="inlineStr"><is><t>{cell}</t></is></c>"#),
    };
    let row = |row: &str| match row.starts_with("<row") {
        true => row.into(),
        false => format!("<row>{}</row>", String::from_iter(row.split('|').map(cell))),
    };
    format!(
        "<sheetData>{}</sheetData>",
        String::from_iter(rows.lines().map(row))
    )
}

fn book(xml: &str) -> Vec<u8> {
    workbook(&[(r#"name="Stock""#, xml)], "")
}

fn merged(rows: &str, area: &str) -> String {
    table(rows) + &format!(r#"<mergeCells><mergeCell ref="{area}"/></mergeCells>"#)
}

#[test]
fn a_workbook_gives_what_its_csv_gives() {
    const ROWS: &str = "item|total\n007|1500\n6901234567892|3\n茶杯, \"a\"|40";
    let mut shop = Shop::with("");
    let csv = "item,total\n007,1500\n6901234567892,3\n\"茶杯, \"\"a\"\"\",40";
    shop.feed("load", csv, &[]).exits(0);
    let (clean, other) = (shop.ask("ITEMS"), table("item|total\nold|1"));
    let with = |old: &str, new: &str| book(&table(&ROWS.replace(old, new)));
    let beside = |attributes, xml: &str| {
        workbook(&[(attributes, xml), (r#"name="Stock""#, &table(ROWS))], "")
    };
    let far = r#"<row r="1048576"><c r="XFD1048576" s="3"/></row>"#;
    let unread =
        "total|note\n007|1500|<c s=\"2\"><v>46000</v></c>\n6901234567892|3|<c><f>A1</f></c>";
    for (file, options) in [
        (book(&table(ROWS)), &[][..]),
        (with("007", r#"<c s="1"><v>7</v></c>"#), &[]),
        (with("1500", r#"<c s="3"><v>1.5E3</v></c>"#), &[]),
        (
            with("1500", "<c><f>0.1*15000</f><v>1500.0000000000002</v></c>"),
            &[],
        ),
        (with("total\n007|1500\n6901234567892|3", unread), &[]),
        (
            with(
                "total\n007|1500",
                "total|note\n007|1500|big&#10;red, blue, white",
            ),
            &[],
        ),
        (with("|40", &format!("|40\n{far}")), &[]),
        (
            book(&merged(&format!("Stock; final\n\n{ROWS}"), "A1:XFD2")),
            &[],
        ),
        (beside(r#"name="Old" state="hidden""#, &other), &[]),
        (beside(r#"name="Sheet1""#, "<sheetData/>"), &[]),
        (beside(r#"name="Old""#, &other), &["--sheet", "Stock"]),
    ] {
        shop.client.ok("DEL s");
        shop.feed("load", file, options).exits(0);
        assert_eq!(shop.ask("ITEMS"), clean);
    }
}

#[test]
fn orders_users_and_times_come_from_workbooks_too() {
    let mut shop = Shop::with("");
    let items = book(&table(
        "item|total|end\ntea|5|<c s=\"2\"><v>47849.75</v></c>\ncup|1",
    ));
    shop.feed("load", &items, &[])
        .fails("--map 'HEADING:*=*+08:00'");
    shop.feed("load", items, &["--map", "end:*=*+08:00", "INVITED", "YES"])
        .exits(0);
    assert_eq!(shop.ask("ITEMS")[0]["end"], 1_925_028_000_000_i64);
    shop.feed(
        "import",
        book(&table("user|order|item\n007|123456789012345|tea")),
        &[],
    )
    .exits(0);
    assert_eq!(shop.orders(), ["007|123456789012345|placed|1"]);
    shop.feed("access", book(&table("user\n0042\nauth0;7")), &["--invite"])
        .exits(0);
    shop.send("BUY 0042 ITEM tea 1\nBUY auth0;7 ITEM tea 1");
    assert_ne!(shop.ask("BUY 42 ITEM tea 1"), "OK");
}

#[test]
fn what_a_workbook_leaves_in_doubt_is_named_and_changes_nothing() {
    let mut shop = Shop::with("");
    let rows = |row: &str| format!("item|total|limit\na|1|1\n{row}");
    let with = |row: &str| book(&table(&rows(row)));
    let hidden = r#"<row hidden="1"><c><v>5</v></c><c><v>5</v></c></row>"#;
    let (plain, zero) = (table(&rows("")), table(&rows("b|<c><f>B2</f><v>0</v></c>")));
    for (file, cause) in [
        (
            with("1.80000000000000E+18|1"),
            "row 3, column item: it is a long number",
        ),
        (with("1234567890123456|1"), "keeps only 15 digits"),
        (
            with("<c s=\"2\"><v>46082</v></c>|1"),
            "column item: it is a date",
        ),
        (with("<c s=\"4\"><v>5</v></c>|1"), "its number format"),
        (with("b|<c s=\"1\"><v>1.5</v></c>"), "not a whole number"),
        (
            with("b|1|<c><f>B2</f></c>"),
            "column limit: its formula has not been computed",
        ),
        (
            workbook(&[(r#"name="A""#, &zero)], r#"<calcPr fullCalcOnLoad="1"/>"#),
            "has not been computed",
        ),
        (with("<c t=\"e\"><v>#N/A</v></c>|1"), "a missing value"),
        (with("<c t=\"e\"><v>#SPILL!</v></c>|1"), "gives an error"),
        (with(hidden), "row 3, every column: the row is hidden"),
        (
            book(&merged(&rows("b|1"), "C2:C3")),
            "row 2, column 3: it is merged",
        ),
        (
            with(r#"<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>"#),
            "row 1048576 has a value in column 16384",
        ),
        (
            with(r#"<row r="2"><c r="B2"><v>9</v></c></row>"#),
            "out of order",
        ),
        (
            workbook(&[(r#"name="A""#, &plain), (r#"name="B""#, &plain)], ""),
            "the sheets \"A\", \"B\". Say which to read with --sheet",
        ),
        (book("<sheetData/>"), "is empty"),
        (with("")[..300].to_vec(), "damaged or cut short"),
        (
            zip(&[("content.xml".into(), String::new())]),
            "perhaps .ods",
        ),
        (
            b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1".to_vec(),
            "an .xls workbook, or has a password",
        ),
    ] {
        shop.feed("load", file, &[]).fails(cause);
    }
    shop.feed("load", with("b|1|<c><f>B2</f></c>"), &["--only", "limit=1"])
        .fails("has not been computed");
    assert_eq!(shop.client.ok("DBSIZE"), 0);
    shop.feed("load", with(hidden), &["--as-written"])
        .exits(0)
        .prints("6 units");
}

#[test]
fn a_small_file_cannot_unpack_to_a_huge_one() {
    let shop = Shop::with("");
    let megabyte = zip(&[("x".into(), " ".repeat(1_000_000))]);
    let mut megabyte = ZipArchive::new(Cursor::new(megabyte)).unwrap();
    let mut bomb = ZipWriter::new_append(Cursor::new(book(&table("item|total\na|1")))).unwrap();
    for n in 0..201 {
        (bomb.raw_copy_file_rename(megabyte.by_index(0).unwrap(), format!("x{n}"))).unwrap();
    }
    let mut bomb = bomb.finish().unwrap().into_inner();
    shop.feed("load", &bomb, &[]).fails("over 200 MB");
    // Each part now says that it has one byte.
    for at in 0..bomb.len() - 4 {
        if bomb[at..at + 4] == 1_000_000_u32.to_le_bytes() {
            bomb[at..at + 4].copy_from_slice(&1_u32.to_le_bytes());
        }
    }
    shop.feed("load", &bomb, &[])
        .fails("cannot read the workbook");
    let shared = table(&"<c t=\"s\"><v>0</v></c>\n".repeat(201));
    shop.feed("load", book(&shared), &[]).fails("over 200 MB");
}
