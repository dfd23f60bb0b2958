//! Putting a cloud's notice, or a request on the Node, where the fleet half reads it.

use rootstock_api::{keys, whole_seconds};

use crate::Purpose;
use crate::driver::Notice;
use crate::machine::{Draft, View};
use crate::policy::replacement::{NOTICE, deadline, request};

pub fn pass_on(view: &View, notice: Option<&Notice>, draft: &mut Draft) {
    let (mut edit, is_requested) = (view.edit(), request(view.meta()).is_some());
    if let Some(notice) = notice {
        if !is_requested {
            edit.annotate(keys::REPLACE, Some(&format!("{NOTICE}{}", notice.reason)));
        }
        let ends = notice.deadline.map(whole_seconds);
        if let Some(ends) =
            ends.filter(|ends| deadline(view.meta()).is_none_or(|known| *ends < known))
        {
            edit.annotate(keys::REPLACE_BY, Some(&ends.to_string()));
        }
        if let Some(action) = edit.action() {
            let by = ends.map(|time| format!(", at {time}")).unwrap_or_default();
            let message = format!("The cloud gives notice: {}{by}", notice.reason);
            draft.plan.act(Purpose::Announced { warning: true, reason: "Notice" }, action, message);
        }
    } else if let Some(reason) = view.node.and_then(|node| request(&node.metadata))
        && !is_requested
        && !view.machine.spec.node_template.metadata.annotations.contains_key(keys::REPLACE)
    {
        let change = edit.annotate(keys::REPLACE, Some(reason)).action();
        draft.plan.write(change, "its Node is to be replaced");
    }
}
