//! Plain public data with getters.

/// Declares a struct with private fields and a getter for each. `field: Vec<T> => &[T]` lends; any other is copied.
macro_rules! record {
    ($(#[$doc:meta])* pub struct $name:ident {
        $($(#[$field_doc:meta])* $field:ident: $type:ty $(=> $lent:ty)?,)+
    }) => {
        $(#[$doc])*
        #[derive(Clone, Debug)]
        pub struct $name {
            $(pub(crate) $field: $type,)+
        }

        impl $name {
            $(crate::record::record!(@getter $(#[$field_doc])* $field: $type $(=> $lent)?);)+
        }
    };
    (@getter $(#[$doc:meta])* $field:ident: $type:ty) => {
        $(#[$doc])*
        pub fn $field(&self) -> $type {
            self.$field
        }
    };
    (@getter $(#[$doc:meta])* $field:ident: $type:ty => $lent:ty) => {
        $(#[$doc])*
        pub fn $field(&self) -> $lent {
            crate::record::Lend::lend(&self.$field)
        }
    };
}

pub(crate) use record;

/// How a getter lends its field: a `Vec` as a slice, an `Option<String>` as an `Option<&str>`, and so on.
pub trait Lend<'a, Lent> {
    fn lend(&'a self) -> Lent;
}

impl<'a, T: std::borrow::Borrow<U>, U: ?Sized> Lend<'a, &'a U> for T {
    fn lend(&'a self) -> &'a U {
        self.borrow()
    }
}

impl<'a, T: std::borrow::Borrow<U>, U: ?Sized> Lend<'a, Option<&'a U>> for Option<T> {
    fn lend(&'a self) -> Option<&'a U> {
        self.as_ref().map(T::borrow)
    }
}
