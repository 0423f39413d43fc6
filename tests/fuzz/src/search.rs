//! Fuzzes search queries. The first line of the input is the query, and the rest is a text to
//! search.

#[expect(dead_code, reason = "the server uses the rest")]
#[path = "../../../server/src/db/search/query.rs"]
mod query;
#[expect(dead_code, reason = "the server uses the rest")]
#[path = "../../../server/src/db/search/terms.rs"]
mod terms;
#[path = "../../../server/src/db/search/tokenizer.rs"]
mod tokenizer;

use fastrand::Rng;

use self::query::Query;

pub fn check(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let (query_text, text) = input.split_once('\n').unwrap_or((&input, &input));
    let query = Query::parse(query_text);
    for rank in query.ranks() {
        assert_input_is_quoted(&query.expression(rank, 0));
        if let Some(precheck) = query.precheck_expression(rank, 0) {
            assert_input_is_quoted(&precheck);
        }
    }

    let snippet = query.snippet(&["", text]);
    assert!(!snippet.text.contains('\n'));
    for found in snippet.matches {
        assert!(
            snippet.text.contains(&found),
            "{found:?} is not in {:?}",
            snippet.text
        );
    }
}

fn assert_input_is_quoted(expression: &str) {
    let parts: Vec<_> = expression.split('"').collect();
    assert!(parts.len() % 2 == 1, "a quote is open in {expression}");
    for between in parts.iter().step_by(2) {
        let mut operators = between.split([' ', '(', ')', '*']);
        assert!(
            !between.is_empty() && operators.all(|token| ["", "AND", "OR", "NOT"].contains(&token)),
            "in {expression}"
        );
    }
    for phrase in parts.iter().skip(1).step_by(2) {
        assert!(
            phrase
                .split(' ')
                .all(|word| !word.is_empty() && !word.contains('\0')),
            "in {expression}"
        );
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let long = format!("kettle\n{0} kettle {0}", "word ".repeat(50));
    [
        "\"mend the\" kett\nMend  the\nkettle",
        "café 完了 NEAR(a*)\nCAFE\u{301}, 完了。ｎｅａｒ a",
        &long,
    ]
    .map(Vec::from)
    .into()
}

pub fn mutate(input: &mut Vec<u8>, rng: &mut Rng) {
    const WORDS: &[&str] = &[
        "\"", "“", " ", "，", "*", " OR ", "\n", "é", "\u{301}", "看", "한", "ﷺ", "½", "＂", "İ",
        "🙂",
    ];
    crate::mutate::bytes(input, WORDS, rng);
}
