//! `ACCESS`.

use super::change::Change;
use crate::sale::terms::{Answer, Fault, Name, Record, Standing};

impl Change<'_> {
    /// Without a standing, the users' own is reset.
    pub fn set_access(
        &mut self,
        users: &[Name],
        standing: Option<Standing>,
    ) -> Result<Answer, Fault> {
        if standing.is_some() {
            self.check_memory()?;
            self.check_room(users.len())?;
        }
        self.set_up(|change| {
            if users.iter().any(|&user| change.sale.is_foreign(user)) {
                return Ok(Answer::WrongPart);
            }
            for &user in users {
                let before = change.sale.access().standing(user.hashed());
                let stays_banned =
                    (before, standing) == (Some(Standing::Banned), Some(Standing::Invited));
                if before != standing && !stays_banned {
                    change.commit(&Record::Access {
                        at: change.now,
                        user,
                        standing,
                    });
                }
            }
            Ok(Answer::Ok)
        })
    }
}
