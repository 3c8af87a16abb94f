//! A word of a command, and what the command reads.

#[derive(Clone, Debug, Default)]
pub struct Word {
    /// Without its quotes. Expansions stay as they were written.
    pub text: String,
    /// With its quotes.
    pub written: String,
    /// The shell expands it in some way.
    pub open: bool,
    /// It holds a variable or a substitution, so it could be anything.
    pub computed: bool,
}

impl Word {
    pub fn literal(text: &str) -> Self {
        Self { text: text.into(), written: text.into(), ..Self::default() }
    }

    pub fn shown(&self) -> &str {
        if self.open { &self.written } else { &self.text }
    }

    /// The word as the name of a program, without its folder.
    pub fn program(&self) -> &str {
        self.text.rsplit('/').next().unwrap_or_default()
    }
}

/// Standard input.
#[derive(Clone, Debug, Default)]
pub enum Input {
    #[default]
    File,
    Pipe,
    Text(std::rc::Rc<Word>),
}

/// Whether it is `NAME=value`, `NAME+=value` or `NAME[index]=value`.
pub fn is_assignment(text: &str) -> bool {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(0);
    let rest = &text[end..];
    let assigns = rest.starts_with('=')
        || rest.starts_with("+=")
        || (rest.starts_with('[') && (rest.contains("]=") || rest.contains("]+=")));
    assigns && end > 0 && !text.starts_with(|c: char| c.is_ascii_digit())
}
