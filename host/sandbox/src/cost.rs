//! Refuses a component that would take too much memory or time to compile.

use anyhow::{Result, anyhow, ensure};
use wasmparser::{FunctionBody, Operator, Parser, Payload};

// The Python example has 27,000 items and 6.3 MiB of code, of which 417 KiB are in one function.
const MAX_ITEMS: u64 = 150_000;
const MAX_CODE_BYTES: u64 = 16 << 20;
const MAX_FUNCTION_BYTES: u64 = 768 << 10;
/// The compiler tracks each local in each block of a function.
const MAX_LOCALS_BY_BLOCKS: u64 = 20_000_000;
const MAX_ALL_LOCALS_BY_BLOCKS: u64 = 200_000_000;

#[derive(Default)]
struct Cost {
    items: u64,
    code_bytes: u64,
    largest_function: u64,
    worst_locals_by_blocks: u64,
    locals_by_blocks: u64,
}

pub(crate) fn check(component: &[u8]) -> Result<()> {
    let mut cost = Cost::default();
    for payload in Parser::new(0).parse_all(component) {
        let counted = payload.and_then(|payload| cost.add(payload));
        counted.map_err(|error| anyhow!("the component does not compile: {}", error.message()))?;
        let limits = [
            (cost.items, MAX_ITEMS, "functions, types and other items"),
            (cost.code_bytes, MAX_CODE_BYTES, "bytes of code"),
            (cost.largest_function, MAX_FUNCTION_BYTES, "bytes in one function"),
            (
                cost.worst_locals_by_blocks,
                MAX_LOCALS_BY_BLOCKS,
                "locals times blocks in one function",
            ),
            (cost.locals_by_blocks, MAX_ALL_LOCALS_BY_BLOCKS, "locals times blocks"),
        ];
        for (amount, limit, what) in limits {
            ensure!(
                amount <= limit,
                "the component is too costly to compile: it has more than {limit} {what}"
            );
        }
    }
    Ok(())
}

impl Cost {
    fn add(&mut self, payload: Payload) -> wasmparser::Result<()> {
        self.items += match payload {
            Payload::CodeSectionEntry(body) => return self.add_function(&body),
            Payload::CodeSectionStart { count, .. } => count.into(),
            Payload::ComponentCanonicalSection(section) => section.count().into(),
            Payload::GlobalSection(section) => section.count().into(),
            Payload::DataSection(section) => section.count().into(),
            Payload::CustomSection(_) | Payload::FunctionSection(_) => 0,
            Payload::ModuleSection { .. } | Payload::ComponentSection { .. } => 100,
            // One entry of the other sections can be long, so they count by their size.
            other => {
                other.as_section().map_or(0, |(_, range)| (range.end - range.start) as u64 / 32)
            }
        };
        Ok(())
    }

    fn add_function(&mut self, body: &FunctionBody) -> wasmparser::Result<()> {
        let size = body.as_bytes().len() as u64;
        (self.code_bytes, self.largest_function) =
            (self.code_bytes + size, self.largest_function.max(size));
        if size > MAX_FUNCTION_BYTES {
            return Ok(());
        }
        let (mut locals, mut blocks) = (0_u64, 1);
        for group in body.get_locals_reader()? {
            locals += u64::from(group?.0);
        }
        for operator in body.get_operators_reader()? {
            blocks += u64::from(matches!(
                operator?,
                Operator::Block { .. }
                    | Operator::Loop { .. }
                    | Operator::If { .. }
                    | Operator::BrIf { .. }
            ));
        }
        let product = locals.saturating_mul(blocks);
        self.worst_locals_by_blocks = self.worst_locals_by_blocks.max(product);
        self.locals_by_blocks = self.locals_by_blocks.saturating_add(product);
        Ok(())
    }
}
