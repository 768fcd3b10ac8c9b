use solid_html::{Answer, Content, Pause, Place, Question, Rewriter, Rules, TokenKind};

const PAGE: &[u8] = "<!doctype html><p id=a>é<!--b--><p><b>c</b></p>".as_bytes();

fn rewriter() -> Rewriter {
    let mut rules = Rules::default();
    rules.add(Some("b"), 1 << TokenKind::Element as u32).unwrap();
    Rewriter::new(&rules, "utf-8", false).unwrap()
}

/// Takes one step through `pieces`, putting a stream of "!" at the end of each `<b>`.
fn step<'a>(rewriter: &mut Rewriter, pause: Pause, pieces: &mut impl Iterator<Item = &'a [u8]>) -> Pause {
    match pause {
        Pause::Input(0) => match pieces.next() {
            Some(piece) => return rewriter.write(piece.into()).unwrap(),
            None => return rewriter.proceed().unwrap(),
        },
        Pause::Input(_) => assert_eq!(rewriter.write(b"!".into()), Ok(pause)),
        Pause::Token(..) => {
            assert_eq!(rewriter.ask(Question::Value), Ok(Answer::Text("b".into())));
            rewriter
                .ask(Question::Insert { place: Place::Append, content: Content::Stream(1), is_html: false })
                .unwrap();
        }
        Pause::Output | Pause::Done => {}
    }
    rewriter.proceed().unwrap()
}

#[test]
fn interleaved_documents_come_out_the_same_however_they_are_cut() {
    let mut runs: Vec<_> = (1..=PAGE.len()).map(|size| (rewriter(), Pause::Output, PAGE.chunks(size))).collect();
    while runs.iter().any(|(_, pause, _)| *pause != Pause::Done) {
        for (rewriter, pause, pieces) in &mut runs {
            *pause = step(rewriter, *pause, pieces);
        }
    }
    for (rewriter, ..) in &mut runs {
        assert_eq!(rewriter.take_output(), "<!doctype html><p id=a>é<!--b--><p><b>c!</b></p>".as_bytes());
    }
}

#[test]
fn a_rewriter_can_be_stopped_at_every_pause() {
    for steps in 0..=PAGE.len() + 4 {
        let (mut rewriter, mut pieces) = (rewriter(), PAGE.chunks(1));
        (0..steps).fold(Pause::Output, |pause, _| step(&mut rewriter, pause, &mut pieces));
        rewriter.stop();
        assert_eq!(rewriter.proceed(), Ok(Pause::Done));
        assert!(rewriter.ask(Question::Value).is_err());
    }
}
