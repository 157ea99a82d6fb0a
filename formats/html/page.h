/* The files of page/, which embed.py joins and cuts in two where the profile goes. */
#pragma once

extern const char page_before_profile[];
extern const char page_after_profile[];
