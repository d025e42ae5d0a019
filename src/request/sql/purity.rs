//! Whether SQL only reads, in whichever dialect the server turns out to speak.

use std::ops::ControlFlow;

use sqlparser::ast::{Expr, ObjectName, Statement, TableFactor, Visit, Visitor};
use sqlparser::tokenizer::{Token, Tokenizer};

use super::{DIALECTS, parse};
use crate::base::words::among;

const OPENINGS: &str = "select with values table show describe desc explain pragma from";
/// Refused anywhere, since SQL Server needs no semicolon between statements.
const WRITE_WORDS: &str = "insert update delete merge upsert drop alter create truncate grant revoke deny exec execute
    call into outfile dumpfile attach detach vacuum shutdown reconfigure dbcc waitfor nextval";
/// Words that write as statements and are also harmless functions.
const ALSO_FUNCTIONS: &str = "insert truncate";
const READ_PRAGMAS: &str = "table_info table_xinfo table_list index_list index_info index_xinfo foreign_key_list
    database_list collation_list function_list compile_options foreign_key_check integrity_check quick_check";
const PURE_FUNCTIONS: &str = "abs acos age any any_value approx_count_distinct array array_agg array_length
    array_to_string ascii asin atan atan2 avg bit_and bit_length bit_or bool_and bool_or btrim cardinality cast ceil
    ceiling char char_length character_length charindex chr coalesce col_description concat concat_ws convert corr cos
    count count_big count_if countif covar_pop covar_samp cube cume_dist curdate current_catalog current_database
    current_date current_schema current_time current_timestamp current_user curtime database date date_add date_diff
    date_format date_part date_sub date_trunc dateadd datediff datename datepart datetime day dayofweek decode degrees
    dense_rank encode every exp extract first_value flatten floor format format_date format_type from_unixtime
    generate_series getdate getutcdate glob greatest group_concat grouping hex hour if iff ifnull iif initcap insert instr
    isnull json json_agg json_array json_array_elements json_array_length json_arrayagg json_build_array
    json_build_object json_each json_extract json_extract_scalar json_group_array json_group_object json_object
    json_object_agg json_query json_tree json_type json_unquote json_valid json_value jsonb_agg jsonb_array_elements
    jsonb_array_elements_text jsonb_array_length jsonb_build_object jsonb_each jsonb_each_text jsonb_extract_path
    jsonb_extract_path_text jsonb_object_keys jsonb_pretty jsonb_typeof julianday lag last_value lcase lead least left len
    length like listagg ln localtime localtimestamp locate log log10 log2 lower lpad ltrim make_date max max_by md5 median
    min min_by minute mod mode month now nth_value ntile nullif nvl obj_description octet_length percent_rank
    percentile_cont percentile_disc pg_database_size pg_get_constraintdef pg_get_indexdef pg_get_viewdef
    pg_relation_size pg_size_pretty pg_total_relation_size pg_typeof pi plainto_tsquery position pow power
    pragma_foreign_key_list pragma_index_list pragma_table_info printf quarter quote radians rand random rank
    regexp_contains regexp_extract regexp_like regexp_match regexp_matches regexp_replace regexp_substr repeat replace
    reverse right rollup round row row_number row_to_json rpad rtrim safe_cast safe_divide second session_user sign sin
    split split_part sqlite_version sqrt starts_with stddev stddev_pop stddev_samp str_to_date strftime string_agg
    string_to_array strpos substr substring substring_index sum tan time timestamp timestamp_diff timestamp_trunc
    timestampdiff timezone to_char to_date to_json to_jsonb to_number to_timestamp to_tsquery to_tsvector total translate
    trim trunc truncate ts_rank typeof ucase unicode unix_timestamp unixepoch unnest upper user var_pop var_samp
    variance version week width_bucket year
    arg_max arg_min argmax argmin approx_quantile quantile quantile_cont quantile_disc list range strptime epoch
    read_csv read_csv_auto read_json read_json_auto read_parquet duckdb_tables duckdb_columns duckdb_views
    todate todatetime tostring toyear tomonth tohour toyyyymm tostartofminute tostartofhour tostartofday tostartofweek
    tostartofmonth tostartofquarter tostartofyear toint32 toint64 touint32 touint64 tofloat64 today yesterday uniq
    uniqexact sumif avgif formatdatetime try_to_number try_to_decimal try_to_double try_to_date try_to_timestamp
    to_varchar zeroifnull parse_json object_construct array_size";

/// Why `text` cannot pass as a read, or `None` if it only reads.
pub fn impurity(text: &str) -> Option<String> {
    if text.contains("/*!") || text.contains("/*M!") {
        return Some("the SQL has a comment that MySQL runs".into());
    }
    let statements = parse(text);
    // Dialects end strings and comments in different places, so one's literal can be another's DELETE.
    let disputed = text.contains(['\\', '#', '$', '[', '`', '\r']) || text.contains("/*") || text.contains("--");
    let mut readings: Vec<Vec<Token>> = (DIALECTS.iter().take(if disputed { DIALECTS.len() } else { 1 }))
        .filter_map(|dialect| Tokenizer::new(*dialect, text).tokenize().ok())
        .collect();
    readings.iter_mut().for_each(|tokens| tokens.retain(|token| !matches!(token, Token::Whitespace(_))));
    let each = || readings.iter().flat_map(|tokens| tokens.split(|token| *token == Token::SemiColon));
    if let Some(reason) = each().find_map(written_word) {
        return Some(reason);
    }
    if each().any(|tokens| !tokens.is_empty()) && each().all(|tokens| tokens.is_empty() || is_read_pragma(tokens)) {
        return None;
    }
    let others =
        DIALECTS.iter().filter(|_| disputed).filter_map(|d| sqlparser::parser::Parser::parse_sql(*d, text).ok());
    match statements {
        Err(error) => Some(format!("the SQL does not parse: {error}")),
        Ok(statements) if statements.is_empty() => Some("the SQL is empty".into()),
        Ok(statements) => {
            std::iter::once(statements).chain(others).find_map(|all| all.visit(&mut Purity).break_value())
        }
    }
}

fn bare_word(token: &Token) -> Option<String> {
    match token {
        Token::Word(word) if word.quote_style.is_none() => Some(word.value.to_lowercase()),
        _ => None,
    }
}

fn written_word(statement: &[Token]) -> Option<String> {
    let opening = statement.iter().find(|token| **token != Token::LParen)?;
    let first = bare_word(opening).unwrap_or_else(|| opening.to_string());
    if !among(&first, OPENINGS) {
        return Some(format!("the SQL has a statement that opens with {}", first.to_uppercase()));
    }
    statement.iter().enumerate().find_map(|(index, token)| {
        let word = bare_word(token).filter(|word| among(word, WRITE_WORDS))?;
        let function = among(&word, ALSO_FUNCTIONS) && statement.get(index + 1) == Some(&Token::LParen);
        let shown = first == "show" && index == 1;
        (!function && !shown).then(|| format!("the SQL contains {}", word.to_uppercase()))
    })
}

fn is_read_pragma(statement: &[Token]) -> bool {
    let word = |index: usize| statement.get(index).and_then(bare_word).unwrap_or_default();
    let plain = matches!(statement.get(2..), Some([] | [Token::LParen, _, Token::RParen]));
    word(0) == "pragma" && among(&word(1), READ_PRAGMAS) && plain
}

struct Purity;

impl Purity {
    fn function(name: &ObjectName) -> ControlFlow<String> {
        let full = name.to_string().to_lowercase();
        if among(full.strip_prefix("pg_catalog.").unwrap_or(&full), PURE_FUNCTIONS) {
            return ControlFlow::Continue(());
        }
        ControlFlow::Break(format!("the SQL calls {name}(), which is not known to be pure"))
    }
}

impl Visitor for Purity {
    type Break = String;

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<String> {
        if matches!(statement, Statement::Query(_) | Statement::Explain { .. } | Statement::ExplainTable { .. }) {
            return ControlFlow::Continue(());
        }
        match statement.to_string().split_whitespace().next().unwrap_or_default() {
            "SHOW" => ControlFlow::Continue(()),
            verb => ControlFlow::Break(format!("the SQL has a {verb} statement")),
        }
    }

    fn pre_visit_query(&mut self, query: &sqlparser::ast::Query) -> ControlFlow<String> {
        if query.locks.is_empty() {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break("the SQL takes locks".into())
        }
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<String> {
        match expr {
            Expr::Function(function) => Purity::function(&function.name),
            _ => ControlFlow::Continue(()),
        }
    }

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> ControlFlow<String> {
        match table {
            TableFactor::Table { name, args: Some(_), .. } | TableFactor::Function { name, .. } => {
                Purity::function(name)
            }
            _ => ControlFlow::Continue(()),
        }
    }
}
