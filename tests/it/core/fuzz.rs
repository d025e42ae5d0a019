//! Damaged results and programs, made from the fixture tables with a fixed seed.

use serde_json::{Value, json};
use sightline::base::json;
use sightline::gate::{Assessment, Grade, Policy, classify};
use sightline::narrow::{Plan, proposals};
use sightline::request::Call;

use super::Fixture;

const SPLICES: &str = "\" ' { } [ ] , : \\ \n | é 𝄞 İ \u{202e} <td> -1 0 18446744073709551615 1e999 null ; ( --";

fn mutated(text: &str, random: &mut fastrand::Rng) -> String {
    let mut chars: Vec<char> = text.chars().collect();
    for _ in 0..random.usize(1..4) {
        let from = random.usize(..=chars.len());
        let to = if random.u8(..8) == 0 { chars.len() } else { chars.len().min(from + random.usize(..4)) };
        chars.splice(from..to, random.choice(SPLICES.split(' ').collect::<Vec<_>>()).unwrap().chars());
    }
    chars.into_iter().collect()
}

fn mutate(value: &mut Value, random: &mut fastrand::Rng) {
    match value {
        Value::String(text) => *text = mutated(text, random),
        Value::Number(_) => *value = random.choice([json!(0), json!(-1), json!(u64::MAX), json!(0.5)]).unwrap(),
        Value::Array(items) => items.iter_mut().for_each(|item| mutate(item, random)),
        Value::Object(members) => members.values_mut().for_each(|member| mutate(member, random)),
        _ => {}
    }
}

#[test]
fn any_result_gets_a_verdict_with_reasons() {
    let mut random = fastrand::Rng::with_seed(1);
    let tables = ["smartsheet", "signals", "shapes", "lookalikes"];
    for mut fixture in tables.iter().flat_map(|name| Fixture::table(&format!("tables/{name}.txt"))) {
        let (result, call) = (fixture.result.clone(), fixture.call());
        for round in 0..40 {
            let mut arguments = call.arguments.clone();
            if round % 4 == 0 {
                mutate(&mut arguments, &mut random);
            }
            (fixture.result, fixture.arguments) = (mutated(&result, &mut random), arguments.to_string());
            let (read, case) = (fixture.read(), format!("{} {}", fixture.arguments, fixture.result));
            assert!(!read.boundary.reasons.is_empty(), "{case}");
            assert!(proposals(&read).len() < 50, "{case}");
            if let Ok(plan) = Plan::new(&read) {
                assert!(!plan.completion(0).boundary.verdict.is_whole(), "{case}");
            }
        }
    }
}

#[test]
fn any_call_gets_an_effect_and_a_grade() {
    let mut random = fastrand::Rng::with_seed(2);
    for call in Fixture::table("tables/effects.txt").iter().map(Fixture::call) {
        for _ in 0..20 {
            let mut damaged = Call::new(&call.tool, call.arguments.clone());
            mutate(&mut damaged.arguments, &mut random);
            assert!(!classify(&damaged, &Policy::default()).reason.is_empty(), "{}", damaged.arguments);
            let grade = Assessment::of(&damaged, "", Vec::new(), None).grade;
            assert!(matches!(grade, Grade::Unseen | Grade::Seen), "{}", damaged.arguments);
        }
    }
}

#[test]
fn json_is_split_exactly_when_it_is_valid() {
    let mut random = fastrand::Rng::with_seed(3);
    let seeds = [r#"{"a": [1, -2.50e3, {"b": null}], "c\"": "d\n" , "e":true}"#, r#"[ {"a":1},"b" ,[],0, null]"#];
    for text in seeds.iter().flat_map(|seed| std::iter::repeat_n(seed, 5000)).map(|seed| mutated(seed, &mut random)) {
        let parts = |part: &str| serde_json::from_str::<Value>(part).unwrap();
        let object =
            json::object(&text).map(|members| members.into_iter().map(|(name, part)| (name, parts(part))).collect());
        let split: Option<Value> = object.or(json::array(&text).map(|items| items.into_iter().map(parts).collect()));
        assert_eq!(
            split,
            serde_json::from_str(&text).ok().filter(|value: &Value| value.is_object() || value.is_array()),
            "{text}"
        );
    }
}
