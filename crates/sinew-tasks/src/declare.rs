//! Two ways to declare plain public data.

/// Declares a non-exhaustive enum whose variants print as, and parse from, the names that users type.
macro_rules! named {
    ($(#[$doc:meta])* pub enum $name:ident as $what:literal {
        $($(#[$variant_doc:meta])* $variant:ident = $text:literal $(| $alias:literal)*,)+
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)+
        }

        impl $name {
            /// Every one, in order.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The name that it prints as, and parses from in any letter case.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $name {
            type Err = sinew_storage::Error;

            fn from_str(text: &str) -> sinew_storage::Result<Self> {
                match text.trim().to_ascii_lowercase().replace('-', "_").as_str() {
                    $($text $(| $alias)* => Ok(Self::$variant),)+
                    _ => {
                        let known = [$($text),+].join(", ");
                        Err(sinew_storage::internal::error!(Input, "{text:?} is no {}; use one of {known}", $what))
                    }
                }
            }
        }
    };
}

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
            $(record!(@getter $(#[$field_doc])* $field: $type $(=> $lent)?);)+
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
            crate::declare::Lend::lend(&self.$field)
        }
    };
}

pub(crate) use {named, record};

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
