package v1alpha1

// WindowSubscriber lets writes through only at certain times. Outside them a person is refused at once, and a
// controller is turned away until the opening.
//
// +kubebuilder:validation:XValidation:rule="has(self.open) || has(self.closed)",message="set open, closed or both"
type WindowSubscriber struct {
	// timeZone is an IANA name, such as Europe/Berlin. Defaults to UTC.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self.matches('^[A-Z][-+A-Za-z0-9_/]*$') && self != 'Local' && timestamp('2030-01-01T00:00:00Z').getHours(self) >= 0",message="must be an IANA time zone, such as Europe/Berlin"
	TimeZone string `json:"timeZone,omitempty"`

	// open lists the hours of the week at which writes may pass. Omit it for all.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	Open []OpenHours `json:"open,omitempty"`

	// closed lists the periods in which nothing passes, whatever open says.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Closed []ClosedPeriod `json:"closed,omitempty"`
}

// OpenHours repeat each week. If to is earlier than from, they end on the next day.
//
// +kubebuilder:validation:XValidation:rule="!has(self.to) || (has(self.from) ? self.from != self.to && '0' + self.from != self.to && self.from != '0' + self.to : !(self.to in ['0:00', '00:00']))",message="from and to are the same time, so this is never open; omit both for the whole day"
type OpenHours struct {
	// days are those on which the hours begin, such as Mon, monday or Mon-Fri. Omit them for every day.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=7
	// +kubebuilder:validation:items:MaxLength=24
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^(?i)(mon(day)?|tue(s|sday)?|wed(nesday)?|thu(r|rs|rsday)?|fri(day)?|sat(urday)?|sun(day)?)( ?- ?(mon(day)?|tue(s|sday)?|wed(nesday)?|thu(r|rs|rsday)?|fri(day)?|sat(urday)?|sun(day)?))?$')",message="must be a day or a range of days, such as Mon, monday or Mon-Fri"
	Days []string `json:"days,omitempty"`

	// from is a time of day, such as 8:00. Defaults to 0:00.
	// +optional
	// +kubebuilder:validation:MaxLength=5
	// +kubebuilder:validation:XValidation:rule="self.matches('^([01]?[0-9]|2[0-3]):[0-5][0-9]$')",message="must be a time from 0:00 to 23:59"
	From string `json:"from,omitempty"`

	// to is the first minute that is closed again. Defaults to 24:00.
	// +optional
	// +kubebuilder:validation:MaxLength=5
	// +kubebuilder:validation:XValidation:rule="self.matches('^(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)$')",message="must be a time from 0:00 to 24:00"
	To string `json:"to,omitempty"`
}

// ClosedPeriod is one freeze.
//
// +kubebuilder:validation:XValidation:rule="self.from.substring(0, 10) < self.to.substring(0, 10) || self.from.substring(0, 10) == self.to.substring(0, 10) && (size(self.from) > 16 || size(self.to) > 16 || (size(self.from) == 10 ? 0 : int(self.from.substring(11).replace(':', '0'))) < (size(self.to) == 10 ? 24000 : int(self.to.substring(11).replace(':', '0'))))",message="to must be later than from"
type ClosedPeriod struct {
	// from is the first day, such as 2026-12-20, or a time, such as "2026-12-20 18:00" or 2026-12-20T17:00:00Z.
	// +required
	From DateOrTime `json:"from"`

	// to is the last day, which is included, or the time at which the period is over.
	// +required
	To DateOrTime `json:"to"`

	// reason is shown to whoever is refused or held.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Reason string `json:"reason,omitempty"`
}

// DateOrTime is in the window's time zone, unless it has an offset.
// +kubebuilder:validation:MaxLength=25
// +kubebuilder:validation:XValidation:rule="self.matches('^2[0-9]{3}-[0-9]{2}-[0-9]{2}([T ]([01]?[0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?(Z|[-+](0[0-9]|1[0-4]):[0-5][0-9])?)?$') && !format.date().validate(self.substring(0, 10)).hasValue()",message="must be a date or a time, such as 2026-12-20, '2026-12-20 18:00' or 2026-12-20T17:00:00Z"
type DateOrTime string
