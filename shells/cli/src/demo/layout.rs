//! Fits the demo's text to a terminal of 80 columns.

const WIDTH: usize = 80;

pub fn heading(title: &str) -> String {
    format!("{:─<WIDTH$}", format!("── {title} "))
}

/// Each word as a shell must be given it.
pub fn quoted(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| quote(word)).collect()
}

pub fn quote(word: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_./:,".contains(letter);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// A command as it was typed. One that is too long goes on from its last flag.
pub fn prompt(words: &[String]) -> String {
    let line = format!("$ {}", words.join(" "));
    match words.iter().rposition(|word| word.starts_with("--")) {
        Some(flag) if line.len() > WIDTH => {
            format!("$ {} \\\n    {}", words[..flag].join(" "), words[flag..].join(" "))
        }
        _ => line,
    }
}

/// Breaks long lines between words. What is carried over goes under the line's last column, or else
/// is indented by `hang`.
pub fn wrapped(text: &str, hang: usize) -> String {
    text.lines().map(|line| wrapped_line(line, hang)).collect::<Vec<_>>().join("\n")
}

fn wrapped_line(line: &str, hang: usize) -> String {
    let last_column = line.rfind("  ").map(|gap| gap + 2).filter(|start| *start < WIDTH / 2);
    let (lead, rest) = line.split_at(last_column.unwrap_or(0));
    let mut words = rest.split(' ');
    let mut row = format!("{lead}{}", words.next().unwrap_or_default());
    let mut text = String::new();
    for word in words {
        if row.chars().count() + word.chars().count() < WIDTH {
            row = row + " " + word;
        } else {
            text = text + &row + "\n";
            row = " ".repeat(last_column.unwrap_or(hang)) + word;
        }
    }
    text + &row
}
