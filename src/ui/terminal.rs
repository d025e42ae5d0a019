//! Taking the terminal and giving it back, on exit, panic and signal.

use std::io::{self, BufWriter, IsTerminal, Write};

use crossterm::event::{DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture};
use crossterm::terminal::{
    Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
};
use crossterm::{cursor, execute};
use ratatui::backend::CrosstermBackend;

pub fn has_terminal() -> bool {
    io::stdin().is_terminal() && (io::stdout().is_terminal() || io::stderr().is_terminal())
}

/// Stdout, unless a script is reading it.
pub fn output() -> Box<dyn Write> {
    if io::stdout().is_terminal() { Box::new(io::stdout()) } else { Box::new(io::stderr()) }
}

/// Drops what a closed terminal cannot take. Ratatui would report that on stderr, which is closed too, and so panic
/// before held writes were withdrawn. The closing itself is noticed from the signal and from the keys.
pub struct Output(Box<dyn Write>);

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let _ = self.0.write_all(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let _ = self.0.flush();
        Ok(())
    }
}

pub struct Screen(pub ratatui::Terminal<CrosstermBackend<BufWriter<Output>>>);

impl Screen {
    pub fn take(mouse: bool) -> io::Result<Screen> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
        }));
        let screen =
            Screen(ratatui::Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(1 << 16, Output(output()))))?);
        enable_raw_mode()?;
        execute!(output(), EnterAlternateScreen, Clear(ClearType::All), EnableBracketedPaste)?;
        if mouse {
            execute!(output(), EnableMouseCapture)?;
        }
        Ok(screen)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = self.0.show_cursor();
        restore();
    }
}

fn restore() {
    let _ = execute!(output(), DisableMouseCapture, DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
    let _ = disable_raw_mode();
}
