package fscache

import "time"

// The app's three low-risk projections of users/{uid}.
const (
	UserLanguage           = "user_language"
	UserTranscriptionPrefs = "user_transcription_prefs"
	UserAIProfile          = "user_ai_profile"
)

// AppPolicies are the policies of the app's Python cache, for a Go service that shares its entries.
func AppPolicies() []Policy {
	return []Policy{
		{Namespace: UserLanguage, TTL: 300 * time.Second},
		{Namespace: UserTranscriptionPrefs, TTL: 120 * time.Second},
		{Namespace: UserAIProfile, TTL: 300 * time.Second},
	}
}

// AppInvalidations is the table that goes with AppPolicies.
func AppInvalidations() Invalidations {
	return Invalidations{
		"set_user_language_preference":       {UserLanguage, UserTranscriptionPrefs},
		"set_user_transcription_preferences": {UserTranscriptionPrefs},
		"set_user_custom_stt_usage":          {UserTranscriptionPrefs},
		"update_ai_user_profile":             {UserAIProfile},
	}
}
