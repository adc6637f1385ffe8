from django import template

from kanban.routines import schedules

register = template.Library()

register.filter("schedule_in_words", schedules.in_words)
